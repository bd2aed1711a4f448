"""The methods of training, and their options. Nothing heavy is imported here."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from glandmap.components import DEFAULT_SETTINGS, MapSettings, Rule
from glandmap.errors import UsageError
from glandmap.files import StrPath

if TYPE_CHECKING:
    from glandmap.learning.cohort import CohortRow

_SMALLEST_REGION_UM = 60


class Method(StrEnum):
    FISHER = "fisher"
    LOGISTIC = "logistic"
    SVM = "svm"
    BOOSTING = "boosting"
    ALEXNET_COMPONENTS = "alexnet-components"
    ALEXNET_RAW = "alexnet-raw"
    DENSE = "dense"
    ADAPT = "adapt"
    COLOUR = "colour"

    @classmethod
    def named(cls, name: str) -> Self:
        try:
            return cls(name.strip().lower())
        except ValueError:
            raise UsageError(f"there is no method '{name}'; choose from {', '.join(cls)}") from None


PAPER_CLASSIFIERS = (Method.FISHER, Method.LOGISTIC, Method.SVM)
TILE_NETWORKS = (Method.ALEXNET_COMPONENTS, Method.ALEXNET_RAW)
DENSE_MODELS = (Method.DENSE, Method.ADAPT)
MAP_READERS = (*PAPER_CLASSIFIERS, Method.BOOSTING, Method.ALEXNET_COMPONENTS)

_METHODS_OF_OPTION: dict[str, tuple[Method, ...]] = {
    **dict.fromkeys(["resolution", "reduction", "rule"], MAP_READERS),
    **dict.fromkeys(["select", "tuning_patients"], PAPER_CLASSIFIERS),
    **dict.fromkeys(["backbone", "weights", "epochs", "batch_size", "input_px"], TILE_NETWORKS),
    "start": DENSE_MODELS,
    "steps": (Method.DENSE,),
}
_LEAST = {"tuning_patients": 2, "epochs": 1, "batch_size": 2, "input_px": 32, "steps": 1, "workers": 1}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options that `train` and `evaluate` share, named as on the command line. `start` is `--from`."""

    region_um: float | None = None
    resolution: float = DEFAULT_SETTINGS.mpp
    reduction: float = DEFAULT_SETTINGS.reduction
    rule: Rule = DEFAULT_SETTINGS.rule
    select: bool = False
    tuning_patients: int | None = None
    backbone: str | None = None
    weights: StrPath | None = None
    epochs: int = 10
    batch_size: int = 200
    input_px: int | None = None
    start: StrPath = "default"
    steps: int | None = None
    labels: StrPath | None = None
    device: str = "auto"
    workers: int | None = None
    scheduler: str | None = None
    cache: StrPath | None = None

    @classmethod
    def checked(cls, methods: Iterable[Method], **values: Any) -> Self:
        """Build options, refusing any that is unknown, cannot work, or would do nothing for these methods."""
        if unknown := sorted(values.keys() - {field.name for field in fields(cls)}):
            raise UsageError(f"there is no option named {unknown[0]}")
        options, chosen = cls(**values), set(methods)
        for name, users in _METHODS_OF_OPTION.items():
            if getattr(options, name) != getattr(cls, name) and chosen.isdisjoint(users):
                flag = "--from" if name == "start" else f"--{name.replace('_', '-')}"
                raise UsageError(f"{flag} is an option of {', '.join(users)} only")
        for name, least in _LEAST.items():
            if (value := getattr(options, name)) is not None and value < least:
                raise UsageError(f"{name} must be {least} or more, not {value}")
        if options.tuning_patients and not options.select:
            raise UsageError("--tuning-patients needs --select")
        options.map_settings([])
        return options

    def map_settings(self, rows: Sequence["CohortRow"]) -> MapSettings:
        """Return how the images are cut. By default, regions are no larger than the largest image.

        A model that learnt from small patches then maps a slide in pieces of the size that it knows.
        """
        largest_um = min(max((row.side_um for row in rows), default=math.inf), DEFAULT_SETTINGS.region_um)
        fitting_um = max(_SMALLEST_REGION_UM, math.ceil(round(largest_um, 6)))
        region_um = float(fitting_um if self.region_um is None else self.region_um)
        return MapSettings(region_um=region_um, mpp=self.resolution, reduction=self.reduction, rule=self.rule)

    @property
    def cache_folder(self) -> Path:
        from platformdirs import user_cache_path

        return user_cache_path("glandmap", appauthor=False) if self.cache is None else Path(self.cache)
