"""Slides: their pixels at any µm/px, and the tissue, ink and glass on them."""

import logging

import lazy_loader

# tifffile's warnings about damaged files quote their metadata. The user gets our own message instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
