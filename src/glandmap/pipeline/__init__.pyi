from .slide import Mapper as Mapper
from .slide import map_slide as map_slide
