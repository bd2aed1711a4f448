"""Tissue component maps (Han et al., 2020): each pixel is nucleus, stroma or lumen."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
