"""`glandmap map`: from slides to reports."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from glandmap.cli import options
from glandmap.cli.app import app
from glandmap.cli.terminal import printable
from glandmap.labels import Specimen
from glandmap.pathology import defaults
from glandmap.pathology.gleason import Convention

if TYPE_CHECKING:
    from glandmap.pipeline import Outcome
    from glandmap.results.summary import SlideSummary


@app.command("map")
def map_command(
    inputs: Annotated[
        list[Path],
        typer.Argument(metavar="INPUT...", help="Slides, folders of slides, or tables with a 'path' column."),
    ],
    output: options.OutputFolder,
    model: options.ModelName = "default",
    mpp: options.Mpp = None,
    specimen: options.SpecimenKind = Specimen.AUTO,
    cores: options.Cores = None,
    levels: options.Levels = None,
    threshold: options.Threshold = defaults.THRESHOLD,
    convention: options.Consensus = Convention.ISUP,
    smoothing_um: options.SmoothingUm = defaults.SMOOTHING_UM,
    speck_mm2: options.SpeckMm2 = defaults.SPECK_MM2,
    evidence_mm2: options.EvidenceMm2 = defaults.EVIDENCE_MM2,
    patch_mm2: options.PatchMm2 = defaults.PATCH_MM2,
    join_mm: options.JoinMm = defaults.JOIN_MM,
    force: Annotated[bool, typer.Option("--force", help="Map again the slides that are up to date.")] = False,
    workers: options.Workers = None,
    device: options.DeviceName = options.Device.AUTO,
    scheduler: options.Scheduler = None,
) -> None:
    """Map and grade the cancer on H&E slides, with a report for each and a summary of all."""
    from glandmap.pipeline import map_slides

    outcomes = map_slides(
        inputs,
        output,
        model=model,
        mpp=mpp,
        workers=workers,
        device=device.value,
        scheduler=scheduler,
        force=force,
        on_finish=_show,
        specimen=specimen,
        cores=cores,
        levels=levels,
        threshold=threshold,
        convention=convention,
        smoothing_um=smoothing_um,
        speck_mm2=speck_mm2,
        evidence_mm2=evidence_mm2,
        patch_mm2=patch_mm2,
        join_mm=join_mm,
    )
    _conclude(outcomes, output)
    raise typer.Exit(1 if any(outcome.folder is None for outcome in outcomes) else 0)


def _show(outcome: "Outcome") -> None:
    if outcome.folder is None:
        typer.echo(printable(f"error: {outcome.path}: {outcome.message}"), err=True)
        return
    summary = outcome.summary
    notes = [
        note
        for note, applies in {
            f"partial: {summary.message}": summary.status == "partial",
            "reviewed": summary.reviewed,
            "up to date": outcome.reused,
        }.items()
        if applies
    ]
    line = f"{outcome.path}: {_findings(summary)}" + (f" ({'; '.join(notes)})" if notes else "")
    typer.echo(printable(line))


def _findings(slide: "SlideSummary") -> str:
    from glandmap.results.pages import format_amount

    if slide.status == "no_tissue" and not slide.lesion_count:
        return slide.message
    if slide.inconclusive:
        return "inconclusive"
    tissue = f"{format_amount(slide.tissue_mm2)} mm² of tissue"
    if not slide.lesion_count:
        found = (
            f"{tissue} (smaller than a lesion)"
            if slide.is_smaller_than_a_lesion
            else f"no lesion in {tissue}"
        )
        return f"{found}, mean probability of cancer {slide.mean_cancer_probability:.2f}"
    lesions = f"{slide.lesion_count} lesion{'s' if slide.lesion_count > 1 else ''}"
    grade = ""
    if slide.grade_group and slide.rules:
        grade = f", grade group {slide.grade_group} by {slide.rules.specimen} rules"
    return f"{format_amount(slide.cancer_mm2)} mm² of cancer in {tissue}, {lesions}{grade}"


def _conclude(outcomes: "list[Outcome]", output: Path) -> None:
    from glandmap.results.file_names import REPORT
    from glandmap.results.index_page import INDEX
    from glandmap.results.summary import SUMMARY

    if len(outcomes) > 1:
        fates = Counter(
            "failed" if outcome.folder is None else "up to date" if outcome.reused else "mapped"
            for outcome in outcomes
        )
        typer.echo("\n" + ", ".join(f"{count:,} {fate}" for fate, count in fates.most_common()))
        typer.echo(printable(f"Index:   {output / INDEX}"))
        typer.echo(printable(f"Summary: {output / SUMMARY}"))
    elif folder := outcomes[0].folder:
        typer.echo(printable(f"Report: {output / folder.name / REPORT}"))
