"""Telling needle cores from sections, and levels of the same tissue from different tissue."""

import numpy as np
from numpy.typing import NDArray

from glandmap.labels import Specimen
from glandmap.pathology.cores import find_cores
from glandmap.pathology.layout import Layout, Level
from glandmap.pathology.rules import Rules
from glandmap.pathology.shapes import outline_positive


def find_layout(
    tissue: NDArray[np.float32],
    cell_um: float,
    overview: NDArray[np.uint8],
    overview_mpp: float,
    rules: Rules,
) -> Layout:
    """Recognise what `rules` leave open, from a grid of tissue shares and a picture of the whole slide."""
    if rules.specimen is not Specimen.BIOPSY:
        return Layout()
    cores = find_cores(outline_positive(tissue - 0.5, cell_um))
    return Layout(specimen=Specimen.BIOPSY, units=[[Level(tissue=core)] for core in cores])
