from .export import Outline as Outline
from .export import write_imagescope as write_imagescope
from .export import write_qupath as write_qupath
