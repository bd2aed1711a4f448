"""A whole case as numbers, a report and volumes for imaging studies."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
