"""What a model says about itself."""

from typing import Literal

from pydantic import JsonValue, PositiveFloat

from glandmap.records import Record


class TrainingSource(Record):
    name: str
    images: int
    credit: str = ""
    licence: str = ""


class Accuracy(Record):
    """One measured figure, such as the AUC on a source that was left out of training."""

    metric: str
    tested_on: str
    value: float
    interval_95: tuple[float, float] | None = None


class Manifest(Record):
    """`kind` selects the code that runs the model, and that code alone reads `settings`."""

    format_version: Literal[1] = 1
    name: str
    kind: str
    classes: tuple[str, ...]
    mpp: PositiveFloat
    window_um: PositiveFloat
    preprocessing: str
    settings: dict[str, JsonValue] = {}
    training_data: tuple[TrainingSource, ...] = ()
    licence: str = "not stated"
    accuracy: tuple[Accuracy, ...] = ()
    limits: tuple[str, ...] = ()
