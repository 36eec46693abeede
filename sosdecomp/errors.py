"""The errors that users see, and the checks of plain arguments that raise them."""

import math
import numbers
from collections.abc import Collection


class InputError(ValueError):
    """Input that cannot be used. The message gives the cause and a remedy."""


class TooLargeError(InputError):
    """A job that passes a stated limit or cannot fit in memory, refused before allocating."""


class SolverUnavailableError(InputError):
    """A named solver that is not installed or has no licence."""


class NotAtomicError(InputError):
    """Optimisers were asked of a solution that is not a law on a few points."""


def checked_integer(name: str, value: object, least: int = 1) -> int:
    """Return value if it is a whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise InputError(f"{name}={value!r} is not usable. Pass an integer of at least {least}.")
    return int(value)


def checked_number(name: str, value: object, *, zero_allowed: bool = False) -> float:
    """Return value if it is a finite positive number, or zero where that is allowed."""
    if isinstance(value, numbers.Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (number > 0 or (zero_allowed and number == 0)):
            return number
    wanted = "of at least 0" if zero_allowed else "above 0"
    raise InputError(f"{name}={value!r} is not usable. Pass a finite number {wanted}.")


def checked_choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return value in lower case if it is one of the choices."""
    if not isinstance(value, str) or value.lower() not in choices:
        raise InputError(f"{name}={value!r} is not known. Pass one of: {', '.join(choices)}.")
    return value.lower()
