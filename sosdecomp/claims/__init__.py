"""The claims of the lecture and the paper, each measured beside a control that must break it."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
