"""Monomial bases, polynomials and pseudo-expectations."""
