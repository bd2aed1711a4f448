"""The conventions by which a probability map becomes graded lesions."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat

from glandmap.labels import Specimen
from glandmap.pathology import defaults
from glandmap.pathology.gleason import Convention
from glandmap.records import Record


class Rules(Record):
    """Every result stores its rules, and every report prints them."""

    specimen: Specimen = Specimen.PROSTATECTOMY
    convention: Convention = Convention.ISUP
    threshold: Annotated[float, Field(gt=0, lt=1)] = defaults.THRESHOLD
    # The standard deviation of the Gaussian that smooths the map before the threshold.
    smoothing_um: Annotated[float, Field(ge=0, le=1000)] = defaults.SMOOTHING_UM
    # A focus of predicted cancer, or a patch of one pattern within it, is a speck below this area.
    speck_mm2: NonNegativeFloat = defaults.SPECK_MM2
    # In a prostatectomy, a focus or a hole in one needs this much area, weighted by the model's certainty.
    evidence_mm2: NonNegativeFloat = defaults.EVIDENCE_MM2
    # In a prostatectomy, foci closer than this are one lesion.
    join_mm: NonNegativeFloat = defaults.JOIN_MM
