"""The conic form of a program, and the solvers that take it."""
