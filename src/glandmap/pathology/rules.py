"""The conventions by which a probability map becomes graded lesions."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveInt

from glandmap.labels import Specimen
from glandmap.pathology import defaults
from glandmap.pathology.gleason import Convention
from glandmap.records import Record


class Rules(Record):
    """Every result stores its rules, and every report prints them."""

    specimen: Specimen = Specimen.AUTO
    # How many different cores a slide holds, and how many levels of the same tissue. None counts them.
    cores: PositiveInt | None = None
    levels: PositiveInt | None = None
    convention: Convention = Convention.ISUP
    threshold: Annotated[float, Field(gt=0, lt=1)] = defaults.THRESHOLD
    # The standard deviation of the Gaussian that smooths the map before the threshold.
    smoothing_um: Annotated[float, Field(ge=0, le=1000)] = defaults.SMOOTHING_UM
    # A smaller focus of predicted cancer is never more than suspicious.
    speck_mm2: NonNegativeFloat = defaults.SPECK_MM2
    # A focus that is nowhere confident is a lesion once it has this much area, weighted by certainty.
    evidence_mm2: NonNegativeFloat = defaults.EVIDENCE_MM2
    # A smaller patch of a predicted pattern upgrades nothing.
    patch_mm2: NonNegativeFloat = defaults.PATCH_MM2
    # In a prostatectomy, foci closer than this are one lesion.
    join_mm: NonNegativeFloat = defaults.JOIN_MM
