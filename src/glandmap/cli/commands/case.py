"""`glandmap case`: from the sections of a prostatectomy to its report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from glandmap.cli import options
from glandmap.cli.app import app
from glandmap.cli.terminal import printable
from glandmap.pathology import defaults
from glandmap.pathology.gleason import Convention

if TYPE_CHECKING:
    from glandmap.pipeline.case import CaseOutcome

_ORIENTATION = "Orientation, needed for sides and levels"
_Edge = Literal["top", "bottom", "left", "right"]


@app.command()
def case(
    table: Annotated[
        Path,
        typer.Argument(
            metavar="CASE.csv",
            help="Sections in order: path, and if needed annotations, mpp, case, position_mm, levels, "
            "flip and rotation (degrees clockwise, after the flip).",
        ),
    ],
    output: options.OutputFolder,
    spacing_mm: Annotated[float, typer.Option(metavar="X", help="Distance from one section to the next.")],
    anterior: Annotated[
        _Edge | None, typer.Option(help="Edge of the scans at the front.", rich_help_panel=_ORIENTATION)
    ] = None,
    patient_left: Annotated[
        _Edge | None, typer.Option(help="Edge at the patient's left.", rich_help_panel=_ORIENTATION)
    ] = None,
    first_section: Annotated[
        Literal["apex", "base"] | None,
        typer.Option(help="End at which the sections start.", rich_help_panel=_ORIENTATION),
    ] = None,
    shrinkage: Annotated[
        float | None, typer.Option(metavar="X", help="Also give volumes times this factor, such as 1.15.")
    ] = None,
    compare: Annotated[
        Path | None, typer.Option(metavar="MASK.nii.gz", help="Imaging contour, registered to this case.")
    ] = None,
    mapped: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Take sections from this output of 'glandmap map'.")
    ] = None,
    labels: options.LabelFile = None,
    model: options.ModelName = "default",
    fast: options.Fast = False,
    mpp: options.Mpp = None,
    levels: options.Levels = None,
    threshold: options.Threshold = defaults.THRESHOLD,
    convention: options.Consensus = Convention.ISUP,
    smoothing_um: options.SmoothingUm = defaults.SMOOTHING_UM,
    speck_mm2: options.SpeckMm2 = defaults.SPECK_MM2,
    evidence_mm2: options.EvidenceMm2 = defaults.EVIDENCE_MM2,
    patch_mm2: options.PatchMm2 = defaults.PATCH_MM2,
    join_mm: options.JoinMm = defaults.JOIN_MM,
    workers: options.Workers = None,
    device: options.DeviceName = options.Device.AUTO,
    scheduler: options.Scheduler = None,
) -> None:
    """Report the volume, grade and place of each tumour in a prostatectomy, from its serial sections."""
    from glandmap.pipeline.case import map_cases
    from glandmap.results.file_names import CASES

    outcomes = map_cases(
        table,
        output,
        spacing_mm=spacing_mm,
        anterior=anterior,
        patient_left=patient_left,
        first_section=first_section,
        shrinkage=shrinkage,
        compare=compare,
        mapped=mapped,
        labels=labels,
        model=model,
        fast=fast,
        mpp=mpp,
        levels=levels,
        threshold=threshold,
        convention=convention,
        smoothing_um=smoothing_um,
        speck_mm2=speck_mm2,
        evidence_mm2=evidence_mm2,
        patch_mm2=patch_mm2,
        join_mm=join_mm,
        workers=workers,
        device=device.value,
        scheduler=scheduler,
        on_finish=_show,
    )
    if len(outcomes) > 1:
        typer.echo(printable(f"Summary: {output / CASES}"))
    raise typer.Exit(1 if any(each.result is None or each.result.failures for each in outcomes) else 0)


def _show(outcome: "CaseOutcome") -> None:
    from glandmap.results.file_names import REPORT
    from glandmap.results.numbers import format_amount

    if (result := outcome.result) is None:
        typer.echo(printable(f"error: {outcome.message}"), err=True)
        return
    for section in result.failures:
        typer.echo(printable(f"error: {section.entry.path}: {section.message}"), err=True)
    facts = [result.headline]
    if result.comparison and result.comparison.dice is not None:
        facts.append(f"Dice {format_amount(result.comparison.dice)} with the contour")
    codes = "".join(f" [{notice.code}]" for notice in result.notices)
    typer.echo(printable(f"{result.name}: {', '.join(facts)}{codes}"))
    for notice in result.notices:
        typer.echo(printable(f"note: {notice}"))
    typer.echo(printable(f"Report: {outcome.folder / REPORT}"))
