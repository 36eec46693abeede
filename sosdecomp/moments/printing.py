"""Polynomials as plain text and as LaTeX."""

import itertools
import re
from collections.abc import Mapping

import numpy as np

from sosdecomp.moments.forms import DenseForm, Form

_MOST_TERMS = 24
_DUST = 1e-14  # of a form's largest coefficient: rounding error, which is not shown


def plain_terms(forms: Mapping[int, Form], digits: int = 6) -> str:
    signed: list[tuple[float, str]] = []
    hidden = 0
    for degree in sorted(forms, reverse=True):
        form = forms[degree]
        if isinstance(form, DenseForm) and form.tensor.size > 27:
            signed.append((1.0, "T(x)" if degree > 1 else "<a, x>"))
            continue
        terms = form.sparse()
        sizes = np.abs(terms.coefficients)
        shown, room = (
            np.flatnonzero(sizes >= _DUST * sizes.max()),
            max(_MOST_TERMS - len(signed), 0),
        )
        hidden += len(shown[room:])
        for row, c in zip(terms.rows[shown[:room]], terms.coefficients[shown[:room]], strict=True):
            factors = [_power(f"x{i}", len(list(run))) for i, run in itertools.groupby(row)]
            number = f"{abs(c):.{digits}g}"
            signed.append(
                (c, "*".join(factors if factors and number == "1" else [number, *factors]))
            )
    if 0 in forms and not hidden and signed[0][0] < 0 < signed[-1][0]:
        signed.insert(0, signed.pop())  # 1 - x0, not -x0 + 1
    text = " ".join(f"{'-' if c < 0 else '+'} {term}" for c, term in signed)
    text = re.sub("^- ", "-", text.removeprefix("+ ")) or "0"
    return f"{text} + ... ({hidden} more terms)" if hidden else text


def latex_terms(forms: Mapping[int, Form]) -> str:
    text = plain_terms(forms)
    for pattern, replacement in (
        (r"<a, x>", r"\\langle a, x\\rangle"),
        (r"x(\d+)", r"x_{\1}"),
        (r"\^(\d+)", r"^{\1}"),
        (r"(?<=\d)e\+?(-?)0*(\d+)", r"\\cdot 10^{\1\2}"),
        (r"\*", r"\\,"),
        (r"\.\.\. (\(.*\))", r"\\dots \\text{ \1}"),
    ):
        text = re.sub(pattern, replacement, text)
    return text


def _power(name: str, exponent: int) -> str:
    return name if exponent == 1 else f"{name}^{exponent}"
