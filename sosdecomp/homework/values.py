"""Answers as plain data: converting, comparing and showing them."""

from typing import Any

import numpy as np

# A float64 array, or a tuple or dict of answers. Only these cross from a student's process to ours.
Answer = Any

MOST_NUMBERS = 10**6


class UnusableAnswer(Exception):
    """A returned value that cannot be judged. The message completes "Your function ..."."""


def plain(value: Any) -> Answer:
    """Copy a returned value into arrays of finite real numbers."""
    if value is None:
        raise UnusableAnswer("returned None. Is a return statement missing?")
    if isinstance(value, dict):
        return {str(name): plain(part) for name, part in value.items()}
    if hasattr(value, "toarray"):
        value = value.toarray()
    try:
        array = np.asarray(value)
    except ValueError:  # parts of unequal shape
        return tuple(plain(part) for part in value)
    if array.size > MOST_NUMBERS:
        raise UnusableAnswer(f"returned shape {array.shape}, far more numbers than are asked for.")
    if array.dtype.kind not in "biufcO":
        raise UnusableAnswer(f"returned {array.dtype.type.__name__} data where numbers are needed.")
    try:
        numbers = array.astype(complex)
    except (TypeError, ValueError, OverflowError):
        raise UnusableAnswer(
            f"returned a value of type {type(value).__name__} that is not made of floats. "
            "Return a number, an array or a tuple of them."
        ) from None
    if not np.isfinite(numbers).all():
        raise UnusableAnswer(
            "returned NaN or infinity. Look for a division by zero, or a root or logarithm of a "
            "negative number."
        )
    # np.linalg.eig gives complex types even for real results.
    if _largest(numbers.imag) > 1e-12 * _largest(numbers.real):
        raise UnusableAnswer("returned complex numbers where real ones are needed.")
    return numbers.real.copy()


def to_json(answer: Answer) -> Any:
    if isinstance(answer, tuple):
        return {"tuple": [to_json(part) for part in answer]}
    if isinstance(answer, dict):
        return {"dict": {name: to_json(part) for name, part in answer.items()}}
    return {"shape": answer.shape, "entries": answer.ravel().tolist()}


def from_json(data: Any) -> Answer:
    if "tuple" in data:
        return tuple(from_json(part) for part in data["tuple"])
    if "dict" in data:
        return {name: from_json(part) for name, part in data["dict"].items()}
    return np.array(data["entries"], dtype=float).reshape(data["shape"])


def layout(answer: Answer, any_length: bool = False) -> str:
    """Describe an answer's shape. Answers can be compared only if their layouts are equal."""
    if isinstance(answer, tuple):
        return f"({', '.join(layout(part) for part in answer)})"
    if isinstance(answer, dict):
        return f"{{{', '.join(f'{name!r}: {layout(answer[name])}' for name in sorted(answer))}}}"
    if answer.ndim == 0:
        return "a single number"
    shape = ("n", *answer.shape[1:]) if any_length else answer.shape
    return f"an array of shape {shape}".replace("'", "")


def close(answer: Any, expected: Any, tolerance: float = 1e-8) -> bool:
    """Compare entries within tolerance × max(1, the largest expected entry)."""
    if isinstance(answer, tuple):
        return all(close(a, b, tolerance) for a, b in zip(answer, expected, strict=True))
    if isinstance(answer, dict):
        return all(close(answer[name], expected[name], tolerance) for name in answer)
    return _largest(np.subtract(answer, expected)) <= tolerance * max(1.0, _largest(expected))


def show_argument(value: Any, exact: bool = False) -> str:
    """Write an argument as Python; unless `exact`, rounded and with long arrays cut short."""
    with np.printoptions(
        precision=17 if exact else 8,
        threshold=MOST_NUMBERS if exact else 128,
        edgeitems=2,
        linewidth=84,
        floatmode="maxprec",
    ):
        if isinstance(value, np.ndarray):
            return f"np.array({np.array2string(value, separator=', ', prefix='np.array(')})"
        return repr(value.item() if isinstance(value, np.generic) else value)


def show_answer(answer: Answer) -> str:
    if isinstance(answer, tuple):
        return ",\n".join(show_answer(part) for part in answer)
    if isinstance(answer, dict):
        return "\n".join(labelled(f"{name}: ", show_answer(part)) for name, part in answer.items())
    if answer.ndim == 0:
        return f"{float(answer):.10g}"
    return np.array2string(
        answer + 0.0,  # no negative zeros
        84,
        precision=8,
        suppress_small=True,
        separator=", ",
        threshold=128,
        edgeitems=2,
    )


def labelled(label: str, text: str) -> str:
    """Put a label before some lines, and keep them aligned."""
    first, *rest = text.split("\n")
    return "\n".join([label + first, *((" " * len(label) + line).rstrip() for line in rest)])


def printable(text: str, most: int = 600) -> str:
    """Shorten a student's text and escape the characters that would steer a terminal."""
    kept = text[:most].replace("\r\n", "\n")
    escaped = "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in kept)
    return escaped + (" ..." if len(text) > most else "")


def _largest(array: Any) -> float:
    return float(np.max(np.abs(array), initial=0.0))
