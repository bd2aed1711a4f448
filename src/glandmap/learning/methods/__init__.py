"""Every method of training, behind one interface."""

from glandmap.errors import needing_extra
from glandmap.learning.methods.learner import PREDICTION, Fitted, Learner
from glandmap.learning.options import DENSE_MODELS, TILE_NETWORKS, Method
from glandmap.learning.regions import Regions

__all__ = ["PREDICTION", "Fitted", "Learner", "make_learner"]


def make_learner(method: Method, regions: Regions) -> Learner:
    """Check that a method can run, which takes no long work. Only its own libraries are loaded."""
    if method in DENSE_MODELS:
        from glandmap.learning.methods.whole_slide import DenseLearner

        return DenseLearner(method, regions)
    if method in TILE_NETWORKS:
        with needing_extra("train", f"the method {method}"):
            from glandmap.learning.methods.tiles import TileLearner

        return TileLearner(method, regions)
    from glandmap.learning.methods.features import FeatureLearner

    return FeatureLearner(method, regions)
