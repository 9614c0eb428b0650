"""Whole analyses: which steps apply to the data at hand, in which order, and which files they leave."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
