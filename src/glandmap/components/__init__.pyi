from .levels import COLOURS as COLOURS
from .levels import Component as Component
from .levels import ComponentMap as ComponentMap
