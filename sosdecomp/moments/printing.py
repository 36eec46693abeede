"""Polynomials as plain text and as LaTeX."""

import itertools
import re
from collections.abc import Mapping

from sosdecomp.moments.forms import DenseForm, Form

_MOST_TERMS = 24


def plain_terms(forms: Mapping[int, Form], digits: int = 6) -> str:
    signed: list[tuple[float, str]] = []
    hidden = 0
    for degree in sorted(forms, reverse=True):
        form = forms[degree]
        if isinstance(form, DenseForm) and form.tensor.size > 27:
            signed.append((1.0, f"<T, x^(x){degree}>"))
            continue
        terms = form.sparse()
        room = max(_MOST_TERMS - len(signed), 0)
        hidden += len(terms.rows[room:])
        for row, c in zip(terms.rows[:room], terms.coefficients, strict=False):
            factors = [_power(f"x{i}", len(list(run))) for i, run in itertools.groupby(row)]
            number = f"{abs(c):.{digits}g}"
            signed.append(
                (c, "*".join(factors if factors and number == "1" else [number, *factors]))
            )
    text = " ".join(f"{'-' if c < 0 else '+'} {term}" for c, term in signed)
    text = re.sub("^- ", "-", text.removeprefix("+ ")) or "0"
    return f"{text} + ... ({hidden} more terms)" if hidden else text


def latex_terms(forms: Mapping[int, Form]) -> str:
    text = plain_terms(forms)
    for pattern, replacement in (
        (r"<T, x\^\(x\)(\d+)>", r"\\langle T, x^{\\otimes \1}\\rangle"),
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
