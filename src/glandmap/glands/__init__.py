"""Measurements on quantitative phase images, after Nguyen et al. (2017): pure functions on arrays."""

import lazy_loader

# Reconstruction needs numpy alone; the rest loads numba and scikit-image.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
