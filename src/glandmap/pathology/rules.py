"""The conventions by which a probability map becomes graded lesions."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from glandmap.labels import Specimen
from glandmap.pathology.gleason import Convention
from glandmap.records import Record


class Rules(Record):
    """Every result stores its rules, and every report prints them."""

    specimen: Specimen = Specimen.PROSTATECTOMY
    convention: Convention = Convention.ISUP
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    # The standard deviation of the Gaussian that smooths the map before the threshold.
    smoothing_um: Annotated[float, Field(ge=0, le=1000)] = 64.0
    # A focus of predicted cancer, or a patch of one pattern within it, is a speck below this area.
    speck_mm2: NonNegativeFloat = 0.1
    # In a prostatectomy, foci closer than this are one lesion.
    join_mm: NonNegativeFloat = 3.0
