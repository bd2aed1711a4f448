"""Pathologists' outlines and label masks: reading them, and writing outlines that their tools open."""

import lazy_loader

# Writing needs shapely alone, so the readers are imported on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
