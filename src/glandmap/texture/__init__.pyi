from .features import FEATURE_NAMES as FEATURE_NAMES
from .features import PAPER_FEATURES as PAPER_FEATURES
from .features import feature_matrix as feature_matrix
from .features import texture_features as texture_features
from .regions import RegionFeatures as RegionFeatures
from .regions import region_features as region_features
