from .result import SlideResult as SlideResult
from .result import Source as Source
from .result import Status as Status
from .store import load_result as load_result
from .store import save_result as save_result
