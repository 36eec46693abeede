"""The claims of the lecture, one module for each part of its argument."""

PARTS = ()
