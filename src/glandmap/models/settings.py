"""What a dense model's manifest says of its networks."""

from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, ValidationError

from glandmap.errors import GlandmapError
from glandmap.models.file import Model
from glandmap.models.manifest import Accuracy
from glandmap.records import Record

# The name of its network, of its head's arrays, and of its settings.
SECOND_LOOK = "second_look"


class SecondLookSettings(Record):
    """`say` is its share of a cell's logits. `accuracy_without` is the model's when it is skipped."""

    mpp: PositiveFloat
    say: Annotated[float, Field(gt=0, le=1)]
    budget_fields: PositiveInt
    accuracy_without: tuple[Accuracy, ...] = ()


class DenseSettings(Record):
    """A cell is `stride_px` wide and depends on `halo_px` more on every side."""

    architecture: str
    stride_px: PositiveInt
    halo_px: NonNegativeInt
    unfamiliar_distance: PositiveFloat
    second_look: SecondLookSettings | None = None

    @classmethod
    def of(cls, model: Model) -> Self:
        try:
            return cls.model_validate(model.manifest.settings)
        except ValidationError as error:
            raise GlandmapError(
                f"the model {model.manifest.name} is damaged: its settings are faulty"
            ) from error


@lru_cache(maxsize=2)
def without_second_look(model: Model) -> Model:
    """Return the model that `--fast` runs. One that has no second look is returned as it is."""
    if SECOND_LOOK not in model.manifest.settings or not (settings := DenseSettings.of(model).second_look):
        return model
    manifest = {
        "name": f"{model.manifest.name} (fast)",
        "settings": {name: value for name, value in model.manifest.settings.items() if name != SECOND_LOOK},
        "accuracy": settings.accuracy_without,
    }
    return replace(
        model,
        manifest=model.manifest.model_copy(update=manifest),
        arrays={name: array for name, array in model.arrays.items() if not name.startswith(SECOND_LOOK)},
        networks={name: network for name, network in model.networks.items() if name != SECOND_LOOK},
    )
