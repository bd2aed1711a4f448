"""index.html: every slide of a folder of results on one page."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from glandmap.files import write_file
from glandmap.labels import Specimen
from glandmap.pathology import Rules
from glandmap.results.file_names import REPORT
from glandmap.results.pages import render_page
from glandmap.results.result import Status
from glandmap.results.store import THUMBNAIL
from glandmap.results.summary import SUMMARY, SlideSummary

INDEX = "index.html"


def write_index_page(path: Path, title: str, slides: Sequence[SlideSummary]) -> None:
    """Write the page. It links to each slide's folder, so it works wherever the whole folder is copied."""
    page = render_page(
        "results/templates/index.html",
        title=title,
        failed=[slide for slide in slides if slide.status is Status.FAILED],
        mapped=[slide for slide in slides if slide.status is not Status.FAILED],
        name_counts=Counter(slide.name for slide in slides),
        settings=Counter(_settings(slide, slide.rules) for slide in slides if slide.rules),
        files={"report": REPORT, "thumbnail": THUMBNAIL, "summary": SUMMARY},
    )
    # A file's name need not be valid text.
    write_file(path, page.encode(errors="replace"))


def _settings(slide: SlideSummary, rules: Rules) -> tuple[str | None, str | None, Rules]:
    """What lies on a slide is no setting: its row says that."""
    return (
        slide.model,
        slide.model_digest,
        rules.model_copy(update={"specimen": Specimen.AUTO, "cores": None, "levels": None}),
    )
