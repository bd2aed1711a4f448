"""Options that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from glandmap.labels import Specimen
from glandmap.pathology.gleason import Convention

_RULES = "Lesions and grading"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


OutputFolder = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the results.")]
OutputFile = Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="File to write.")]
Mpp = Annotated[
    float | None, typer.Option("--mpp", help="µm a pixel at full resolution. Overrides what the file states.")
]
Workers = Annotated[int | None, typer.Option(min=1, help="Threads to use. Default: every core.")]
ModelName = Annotated[
    str, typer.Option("--model", metavar="NAME|PATH", help="'default', 'open', or a model file.")
]
Fast = Annotated[bool, typer.Option("--fast", help="Skip the second look: quicker, and less accurate.")]
Threshold = Annotated[
    float, typer.Option(metavar="P", help="Probability from which tissue counts as cancer.")
]
SpecimenKind = Annotated[
    Specimen, typer.Option("--specimen", help="Selects the grading rules. 'auto' tells cores from sections.")
]
Cores = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Different cores on a slide. Default: count them.")
]
Levels = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Levels of the same tissue on a slide. Default: match them."),
]
DeviceName = Annotated[Device, typer.Option("--device", help="Where networks run.")]
LabelFile = Annotated[
    Path | None,
    typer.Option("--labels", metavar="FILE", help="Table that maps names, colours or mask values to labels."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the workers of this dask scheduler.")
]
Consensus = Annotated[Convention, typer.Option(help="Consensus to grade by.", rich_help_panel=_RULES)]
SmoothingUm = Annotated[
    float, typer.Option(help="σ of the smoothing before the threshold.", rich_help_panel=_RULES)
]
SpeckMm2 = Annotated[
    float, typer.Option(help="A smaller focus is never more than suspicious.", rich_help_panel=_RULES)
]
EvidenceMm2 = Annotated[
    float,
    typer.Option(
        help="A focus that is nowhere confident needs this area, weighted by certainty, to be a lesion.",
        rich_help_panel=_RULES,
    ),
]
PatchMm2 = Annotated[
    float, typer.Option(help="A smaller patch of a pattern upgrades nothing.", rich_help_panel=_RULES)
]
JoinMm = Annotated[float, typer.Option(help="Closer foci are one lesion.", rich_help_panel=_RULES)]
