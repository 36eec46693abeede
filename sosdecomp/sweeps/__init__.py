"""Grids of seeded experiments that run in parallel, are saved as they go, and resume."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
