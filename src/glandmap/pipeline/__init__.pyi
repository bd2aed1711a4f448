from .batch import map_slides as map_slides
from .executor import run_each as run_each
from .inputs import SlideInput as SlideInput
from .job import Outcome as Outcome
from .output import slide_folders as slide_folders
from .output import update_summary as update_summary
from .slide import Mapper as Mapper
from .slide import map_slide as map_slide
