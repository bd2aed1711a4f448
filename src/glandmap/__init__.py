"""Map and grade prostate cancer on whole-slide images."""

import lazy_loader

# The public names are listed in __init__.pyi and imported on first use, which keeps start-up instant.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
