from pathlib import Path

import typer

from glandmap.models import TrainingSource
from glandmap.phase.graded import read_graded_regions
from glandmap.phase.grader import BUNDLED_GRADER
from glandmap.phase.training import GRADER_LIMIT, fit_grader, phase_model

CREDIT = "T. H. Nguyen et al., J. Biomed. Opt. 22(3) 036015, 2017"
ORIGIN = (
    "This grader was fitted on features that the paper's authors measured on their own SLIM images, with "
    "their own code. It has never been tested on features that glandmap measured on real images, so its "
    "accuracy here is unknown. It refuses features outside their table's range. Fit your own with "
    "'glandmap phase train'."
)


def refit(table: Path, output: Path = BUNDLED_GRADER) -> None:
    """Fit the bundled grader on the feature table of Nguyen et al. (2017)."""
    regions = read_graded_regions(table)
    # The authors' g is not the quantity that glandmap computes.
    arrays, accuracy = fit_grader(regions, unused=("g_mean", "g_median"), margin=0)
    source = TrainingSource(
        name="the authors' feature table",
        images=len(set(regions.cores)),
        credit=CREDIT,
        licence="none stated",
    )
    limits = ORIGIN, GRADER_LIMIT
    phase_model(BUNDLED_GRADER.stem, source, arrays, accuracy=[accuracy], limits=limits).save(output)


if __name__ == "__main__":
    typer.run(refit)
