"""The report of an evaluation, with a map of right and wrong calls for each slide."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from glandmap.geometry import RegionUm
from glandmap.learning.cohort import CohortRow
from glandmap.learning.evaluation.figures import curve_figure, detection_figure
from glandmap.learning.evaluation.scores import MEASURES, Json
from glandmap.learning.folds import members_of
from glandmap.learning.regions import Indices
from glandmap.parallel import map_threads
from glandmap.progress import track
from glandmap.results.drawing import Picture
from glandmap.results.pages import image_uri, render_page
from glandmap.results.palette import Colour, label_colour
from glandmap.slides import open_slide

if TYPE_CHECKING:
    from glandmap.learning.evaluation.saving import Evaluation

# In the order of 2 × truth + call. They differ in lightness as well as in hue.
OUTCOME_COLOURS: dict[str, Colour] = {
    "True negative": (222, 226, 232),
    "False positive": (240, 170, 30),
    "False negative": (200, 40, 50),
    "True positive": (16, 56, 110),
}
MOST_MAPS = 600

_MEASURE_TITLES = dict(
    zip(
        MEASURES,
        ("AUC", "AU-PRC", "Its baseline", "Error rate", "False-negative rate", "False-positive rate"),
        strict=True,
    )
)
_THUMBNAIL_PX = 320
_PATCHES_A_LINE = 16

Outcomes = dict[str, NDArray[np.intp]]


@dataclass(frozen=True)
class Maps:
    """Pictures as the `src` of an <img>: each method's calls and, but for patches, the outlined slide."""

    title: str
    slide: str | None
    calls: dict[str, str]


def render_report(evaluation: "Evaluation") -> str:
    cohort = evaluation.regions.cohort
    found = {name: summary.predictions for name, summary in evaluation.summaries.items()}
    outcomes = {name: 2 * own.is_cancer + own.called for name, own in found.items()}
    table = next(iter(found.values())).table
    slides, patches = [], defaultdict(list)
    for image, members in members_of(table["image"]).items():
        if len(members) > 1:
            slides.append((cohort[image], members))
        else:
            patches[cohort[image].patient or "No patient"].append(members[0])

    def slide_maps(slide: tuple[CohortRow, Indices]) -> Maps:
        row, members = slide
        picture, shape = _thumbnail(row, evaluation.regions.settings.region_um)
        title = f"{row.path.name} (patient {row.patient})" if row.patient else row.path.name
        calls = _calls(outcomes, members, (table["row"][members], table["column"][members]), shape)
        return Maps(title, image_uri(picture.rgb), calls)

    shown = slides[:MOST_MAPS]
    drawn = map_threads(slide_maps, shown, evaluation.regions.options.workers)
    return render_page(
        "learning/evaluation/templates/evaluation.html",
        name=cohort.path.name,
        evaluation=evaluation,
        metrics=evaluation.metrics,
        titles=_MEASURE_TITLES,
        reasons=_reasons_for_no_interval,
        of_group=lambda column, group: [
            own["by_group"][column][group] for own in evaluation.metrics.values()
        ],
        colours=OUTCOME_COLOURS,
        detection=detection_figure(evaluation.summaries),
        curve=curve_figure(evaluation.metrics),
        slides=list(track(drawn, "Drawing maps", len(shown))),
        patches=[
            _patch_maps(name, np.array(members), outcomes)
            for name, members in list(patches.items())[:MOST_MAPS]
        ],
        maps_left_out=max(0, len(slides) - MOST_MAPS) + max(0, len(patches) - MOST_MAPS),
    )


def _reasons_for_no_interval(
    entries: Iterable[Json], titles: Mapping[str, str]
) -> dict[str, dict[str, None]]:
    """Return each reason once, with the titles of the figures that it holds for under some method."""
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for entry in entries:
        for measure, why in entry["why_no_interval"].items():
            # The baseline is never shown with an interval.
            if entry[measure] is not None and measure != "auprc_baseline":
                reasons[why][titles[measure]] = None
    return reasons


def _thumbnail(row: CohortRow, region_um: float) -> tuple[Picture, tuple[int, int]]:
    """Show exactly the grid of regions, so that the slide and its maps lie over each other."""
    with open_slide(row.path, mpp=row.mpp) as slide:
        rows, columns = slide.frame.grid_shape(region_um)
        grid = RegionUm(0, 0, columns * region_um, rows * region_um)
        picture = Picture(slide.read(grid, max(grid.width, grid.height) / _THUMBNAIL_PX).rgb, grid)
        outlines = row.outlines_um(slide.frame)
    marks = ((outline, label_colour(label)) for label, outline in outlines.items() if label.is_cancer)
    return picture.muted().stroked(marks, 2), (rows, columns)


def _patch_maps(patient: str, members: Indices, outcomes: Outcomes) -> Maps:
    """Patches have no known place on their slide, so they are laid out in the table's order."""
    places = np.divmod(np.arange(len(members)), _PATCHES_A_LINE)
    shape = int(places[0][-1]) + 1, _PATCHES_A_LINE
    return Maps(patient, None, _calls(outcomes, members, places, shape))


def _calls(
    outcomes: Outcomes, members: Indices, places: tuple[Indices, Indices], shape: tuple[int, int]
) -> dict[str, str]:
    palette, pictures = np.array(list(OUTCOME_COLOURS.values()), np.uint8), {}
    for name, own in outcomes.items():
        rgb = np.full((*shape, 3), 255, np.uint8)
        rgb[places] = palette[own[members]]
        pictures[name] = image_uri(rgb, "png")
    return pictures
