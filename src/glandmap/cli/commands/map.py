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
    fast: options.Fast = False,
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
        fast=fast,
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
    notes = [summary.specimen_phrase, summary.reviewed and "reviewed", outcome.reused and "up to date"]
    line = f"{outcome.path}: {_findings(summary)}"
    if said := "; ".join(note for note in notes if note):
        line += f" ({said})"
    notices = (f" [{notice.code}] {notice}" for notice in summary.notices if notice.code != "no_tissue")
    typer.echo(printable(line + "".join(notices)))


def _findings(slide: "SlideSummary") -> str:
    from glandmap.results.numbers import counted, format_amount
    from glandmap.results.wording import suspicious_foci

    if slide.status == "no_tissue" and not slide.lesion_count:
        return slide.message
    doubts = suspicious_foci(slide.suspicious_count) if slide.suspicious_count else ""
    tissue = f"{format_amount(slide.tissue_mm2)} mm² of tissue"
    if slide.inconclusive:
        facts = ["inconclusive", doubts]
    elif slide.lesion_count:
        facts = [
            f"{format_amount(slide.cancer_mm2)} mm² of cancer in {tissue}",
            counted(slide.lesion_count, "lesion"),
            f"Gleason {slide.gleason_score}, grade group {slide.grade_group}"
            if slide.grade_group
            else "no grade",
            doubts,
        ]
    else:
        if doubts:
            found = f"{doubts} but no lesion in {tissue}"
        elif slide.has_notice("small_tissue"):
            found = f"{tissue} (smaller than a lesion)"
        else:
            found = f"no lesion in {tissue}"
        facts = [found, f"mean probability of cancer {slide.mean_cancer_probability:.2f}"]
    return ", ".join(filter(None, facts))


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
