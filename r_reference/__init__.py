"""The original R packages behind the signatures of :mod:`exprkit.r`, run through rpy2."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
