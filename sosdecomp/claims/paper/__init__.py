"""The claims of the low-degree paper, one module for each part of its argument."""

from sosdecomp.claims.paper import best_polynomial, estimator, landscape, lower_bound

PARTS = (best_polynomial, lower_bound, estimator, landscape)
