"""`glandmap info`: what a slide, an annotation file or a model holds."""

import json
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from glandmap.cli import options
from glandmap.cli.app import app
from glandmap.cli.terminal import printable
from glandmap.errors import blaming

Facts = dict[str, Any]
Lines = Iterator[tuple[str, str]]


@app.command()
def info(
    file: Annotated[
        Path,
        typer.Argument(metavar="FILE", help="A slide, outlines, a label mask, or a model (name or file)."),
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")] = False,
    mpp: options.Mpp = None,
    labels: options.LabelFile = None,
) -> None:
    """Describe a slide, an annotation file or a model."""
    facts = _facts(file, mpp, labels)
    if as_json:
        typer.echo(json.dumps(facts, indent=2))
        return
    lines = {"slide": _slide_lines, "annotations": _annotation_lines, "model": _model_lines}[facts["type"]]
    _show([(facts["type"].capitalize(), str(file)), *lines(facts)])


def _facts(file: Path, mpp: float | None, labels: Path | None) -> Facts:
    from glandmap.annotations import read_if_annotations
    from glandmap.models import MODEL_SUFFIX, load_model

    if annotations := read_if_annotations(file, labels=labels, mpp=mpp):
        return {"type": "annotations", **annotations.describe()}
    if file.suffix == MODEL_SUFFIX or _is_model(file):
        model = load_model(file)
        return {"type": "model", **model.manifest.model_dump(mode="json"), "digest": model.digest}
    from glandmap.slides import describe_slide

    return {"type": "slide", **describe_slide(file, mpp=mpp)}


def _is_model(file: Path) -> bool:
    """Tell a bundled model's name, or a model that was saved under any ending."""
    import zipfile

    with blaming(file, "read"):
        return zipfile.is_zipfile(file) if file.exists() else str(file) == file.stem


def _slide_lines(facts: Facts) -> Lines:
    yield "Format", facts["format"]
    size = f"{facts['width_px']:,} × {facts['height_px']:,} px"
    if facts["mpp"] is None:
        yield "Size", size
    else:
        yield "Size", f"{size}, {facts['width_mm']:.2f} × {facts['height_mm']:.2f} mm"
        sides = " × ".join(dict.fromkeys(f"{facts[side]:.4g}" for side in ("mpp_x", "mpp_y")))
        yield "Pixel", f"{sides} µm ({facts['mpp_source']})"
    yield "Levels", ", ".join(f"1:{level['downsample']:.3g}" for level in facts["levels"])
    if len(facts["scenes"]) > 1:
        for scene in sorted(facts["scenes"], key=itemgetter("number")):
            scale = f" of {scene['mpp']:.4g} µm" if scene["mpp"] else ""
            yield "Scenes", f"{scene['number']}: {scene['width_px']:,} × {scene['height_px']:,} px{scale}"
    for name, area in facts.items():
        if name.endswith("_mm2") and area is not None and (area or name == "tissue_mm2"):
            yield name.removesuffix("_mm2").capitalize(), _mm2(area)
    yield from _notice_lines(facts)
    if facts["problem"]:
        yield "Problem", f"It {facts['problem']}"


def _annotation_lines(facts: Facts) -> Lines:
    size = facts["mask_size_px"]
    yield "Format", facts["format"] + (f", {size[0]:,} × {size[1]:,} px" if size else "")
    yield "Pixel", f"{facts['mpp']:.4g} µm" if facts["mpp"] else "not stated; give it with --mpp"
    rows = [
        [
            entry["name"],
            ", ".join(label or "not understood" for label in entry["labels"]),
            f"{entry['outlines']:,}",
            "" if entry["area_px2"] is None else f"{entry['area_px2']:,.0f} px²",
            "" if entry["area_mm2"] is None else _mm2(entry["area_mm2"]),
        ]
        for entry in facts["classes"]
    ]
    for line in _aligned([["name", "label", "count", "area", ""], *rows]) if rows else ["none"]:
        yield "Outlines", line
    if facts["left_out"]:
        yield "Left out", f"{facts['left_out']:,} (points, open lines, rulers or detections)"
    yield from _notice_lines(facts)
    if facts["unknown_names"]:
        yield "To do", "Give each name that is not understood a label, or 'ignore', in a table with"
        yield "To do", "the columns name and label, and pass it with --labels."


def _notice_lines(facts: Facts) -> Lines:
    return (("Notice", notice["message"]) for notice in facts["notices"])


def _model_lines(facts: Facts) -> Lines:
    yield "Name", f"{facts['name']} ({facts['kind']}, {facts['digest']})"
    yield "Classes", ", ".join(facts["classes"])
    yield "Input", f"{facts['mpp']:g} µm/px, in windows of {facts['window_um']:g} µm"
    yield "Input", facts["preprocessing"]
    for source in facts["training_data"]:
        details = "; ".join(
            filter(None, [f"{source['images']:,} images", source["credit"], source["licence"]])
        )
        yield "Trained on", f"{source['name']}: {details}"
    yield from (("Accuracy", line) for line in list(_accuracy_lines(facts["accuracy"])) or ["not measured"])
    yield "Licence", facts["licence"]
    for limit in facts["limits"]:
        yield from (("Limits", line) for line in textwrap.wrap(f"- {limit}", 80, subsequent_indent="  "))


def _accuracy_lines(figures: Sequence[Facts]) -> Iterator[str]:
    width = max((len(figure["metric"]) for figure in figures), default=0)
    for tested_on, group in groupby(figures, itemgetter("tested_on")):
        yield tested_on
        for figure in group:
            ends = figure["interval_95"]
            interval = " (95% interval {:.3f} to {:.3f})".format(*ends) if ends else ""
            yield f"    {figure['metric']:{width}}  {figure['value']:.3f}{interval}"


def _mm2(area: float) -> str:
    return f"{area:,.2f} mm²" if area >= 1 else f"{area:.3g} mm²"


def _aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Return rows as columns: the first two to the left, and the numbers after them to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{'<' if index < 2 else '>'}{width}" for index, width in enumerate(widths)]
    return ["  ".join(map(format, row, formats)).rstrip() for row in rows]


def _show(lines: Sequence[tuple[str, str]]) -> None:
    width = max(len(heading) for heading, _ in lines) + 2
    previous = None
    for heading, text in lines:
        shown = "" if heading == previous else heading
        typer.echo(typer.style(shown.ljust(width), bold=True) + printable(text))
        previous = heading
