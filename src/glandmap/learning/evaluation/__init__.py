"""Validation on patients that were left out of training, and its report."""

from glandmap.learning.evaluation.run import evaluate
from glandmap.learning.evaluation.saving import Evaluation

__all__ = ["Evaluation", "evaluate"]
