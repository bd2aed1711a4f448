"""Model files, and the scorers that turn a slide into a probability map."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
