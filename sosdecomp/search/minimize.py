"""The one smooth minimiser behind every local search."""

from collections.abc import Callable

import numpy as np
import scipy

from sosdecomp.tensors.arrays import Array

Loss = Callable[[Array], tuple[float, Array]]


def minimize(loss: Loss, start: Array, *, steps: int, tolerance: float = 1e-9) -> Array:
    """Run L-BFGS on loss(x) -> (value, gradient) until no gradient entry exceeds `tolerance`."""

    def flat_loss(x: Array) -> tuple[float, Array]:
        value, gradient = loss(x.reshape(start.shape))
        return value, gradient.ravel()

    options = {"maxiter": steps, "gtol": tolerance, "ftol": 0.0}
    found = scipy.optimize.minimize(
        flat_loss, np.ravel(start), jac=True, method="L-BFGS-B", options=options
    )
    return found.x.reshape(start.shape)
