"""The 156 texture features of a tissue component map (Han et al., 2020)."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
