"""Model files, and the scorers that turn a slide into a probability map."""

from glandmap.models.file import MODEL_SUFFIX, Model, load_model
from glandmap.models.manifest import Accuracy, Manifest, TrainingSource

__all__ = ["MODEL_SUFFIX", "Accuracy", "Manifest", "Model", "TrainingSource", "load_model"]
