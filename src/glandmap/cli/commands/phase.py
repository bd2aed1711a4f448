"""`glandmap phase`: label-free grading from quantitative phase images."""

import re
from pathlib import Path
from typing import Annotated

import typer

from glandmap import phase
from glandmap.cli import options
from glandmap.cli.app import app
from glandmap.cli.terminal import printable
from glandmap.errors import FileError, UsageError
from glandmap.progress import track

commands = typer.Typer(
    help="Grade unstained cores from quantitative phase (SLIM) images.", no_args_is_help=True
)
app.add_typer(commands, name="phase")

Table = Annotated[
    Path, typer.Argument(metavar="TABLE.csv", help="A cohort of phase images, or graded features.")
]
Scale = Annotated[
    float | None, typer.Option(metavar="RAD", help="Radians in one stored unit. Needed for integers.")
]
Background = Annotated[
    float | None,
    typer.Option(metavar="RAD", help="Phase of bare glass. Default: that of the flattest parts."),
]
MODEL = typer.Option(metavar="FILE", help="A model from 'phase train'.")


@commands.command()
def reconstruct(
    frames: Annotated[
        list[Path], typer.Argument(help="TIFFs with four frames a field, phase contrast first.")
    ],
    output: options.OutputFile,
    mpp: options.Mpp = None,
    grid: Annotated[
        str, typer.Option(metavar="ROWSxCOLUMNS", help="Fields to stitch, given row by row.")
    ] = "1x1",
    overlap: Annotated[
        float | None, typer.Option(metavar="PERCENT", help="Overlap of neighbouring fields.")
    ] = None,
    snake: Annotated[bool, typer.Option("--snake", help="Every second row runs from right to left.")] = False,
    attenuation: Annotated[float, typer.Option(help="The instrument's calibration α.")] = 1.0,
    dark: Annotated[Path | None, typer.Option(metavar="FILE", help="The camera's dark frame.")] = None,
    median: Annotated[bool, typer.Option("--median", help="Apply a 3 × 3 median.")] = False,
    unwrap: Annotated[bool, typer.Option("--unwrap", help="Remove jumps of 2π.")] = False,
    workers: options.Workers = None,
) -> None:
    """Turn SLIM frames into a phase image in radians."""
    if not (sides := re.fullmatch(r"(\d+) ?[xX×] ?(\d+)", grid)):
        raise UsageError(f"--grid must be rows and columns, such as 3x4, not {grid!r}")
    image = phase.reconstruct_files(
        frames,
        output,
        mpp=mpp,
        grid=(int(sides[1]), int(sides[2])),
        overlap=None if overlap is None else overlap / 100,
        snake=snake,
        attenuation=attenuation,
        dark=dark,
        median=median,
        unwrap=unwrap,
        workers=workers,
    )
    typer.echo(printable(f"{output}: {image.shape[1]} × {image.shape[0]} px of phase"))


@commands.command()
def train(
    table: Table,
    output: options.OutputFile,
    mpp: options.Mpp = None,
    scale: Scale = None,
    background: Background = None,
    labels: options.LabelFile = None,
    workers: options.Workers = None,
) -> None:
    """Train a segmenter on marked glands and stroma, and a grader on graded regions."""
    calibration = phase.Calibration(mpp=mpp, scale=scale, background=background)
    manifest = phase.train(table, output, calibration=calibration, labels=labels, workers=workers).manifest
    typer.echo(printable(f"Saved {output}"))
    for accuracy in manifest.accuracy:
        typer.echo(f"{accuracy.metric}: {accuracy.value:.3f} on {accuracy.tested_on}")
    typer.echo("\n".join(manifest.limits))


@commands.command()
def segment(
    images: Annotated[list[Path], typer.Argument(help="Phase TIFFs. Each gets a folder of its name.")],
    output: options.OutputFolder,
    model: Annotated[Path, MODEL],
    mpp: options.Mpp = None,
    scale: Scale = None,
    background: Background = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace earlier label images.")] = False,
    workers: options.Workers = None,
) -> None:
    """Find glands, lumina and stroma."""
    from glandmap.phase.image import image_name

    folders = {image_name(path).casefold(): (path, output / image_name(path)) for path in images}
    if len(folders) < len(images):
        raise UsageError("two of the images have the same name; segment them into different folders")
    calibration = phase.Calibration(mpp=mpp, scale=scale, background=background)
    segmenter, failed = phase.load_segmenter(model), False
    for path, folder in track(folders.values(), "Segmenting", len(images)):
        try:
            found = phase.segment(
                path,
                folder,
                segmenter=segmenter,
                calibration=calibration,
                overwrite=overwrite,
                workers=workers,
            )
            typer.echo(printable(f"{folder}: {found.glands.max()} glands"))
        except FileError as error:
            typer.echo(printable(f"error: {error}"), err=True)
            failed = True
    raise typer.Exit(int(failed))


@commands.command()
def grade(
    image: Annotated[Path, typer.Argument(help="A phase TIFF.")],
    output: options.OutputFolder,
    regions: Annotated[Path | None, typer.Option(metavar="FILE", help="Outlines of the cancer.")] = None,
    all_cancer: Annotated[
        bool, typer.Option("--all-cancer", help="Grade the whole image as one region.")
    ] = False,
    points: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Point pairs, if the regions are on the stained image."),
    ] = None,
    model: Annotated[Path | None, MODEL] = None,
    glands: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A ready-made gland label image.")
    ] = None,
    grader: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the grader in --model, or the bundled one.")
    ] = None,
    mpp: options.Mpp = None,
    scale: Scale = None,
    background: Background = None,
    labels: options.LabelFile = None,
    workers: options.Workers = None,
) -> None:
    """Give each cancer region its probability of pattern 4 against pattern 3."""
    graded = phase.grade(
        image,
        output,
        regions=regions,
        all_cancer=all_cancer,
        points=points,
        model=model,
        gland_labels=glands,
        grader=grader,
        calibration=phase.Calibration(mpp=mpp, scale=scale, background=background),
        labels=labels,
        workers=workers,
    )
    for region in graded:
        if region.message:
            typer.echo(
                printable(f"{image}: region {region.number} is not graded: {region.message}"), err=True
            )
        else:
            typer.echo(f"Region {region.number}: probability of pattern 4 {region.pattern_4_probability:.2f}")
    typer.echo(printable(f"Report: {output / 'report.html'}"))
    raise typer.Exit(int(any(region.message for region in graded)))


@commands.command()
def evaluate(
    table: Table,
    output: options.OutputFolder,
    mpp: options.Mpp = None,
    scale: Scale = None,
    background: Background = None,
    labels: options.LabelFile = None,
    workers: options.Workers = None,
) -> None:
    """Cross-validate segmentation and grading."""
    calibration = phase.Calibration(mpp=mpp, scale=scale, background=background)
    metrics = phase.evaluate(table, output, calibration=calibration, labels=labels, workers=workers)
    if "segmentation" in metrics:
        typer.echo(f"Gland against stroma: AUC {metrics['segmentation']['auc']:.3f}")
    if "auc" in metrics:
        typer.echo(
            f"Pattern 4 against 3: AUC {metrics['auc']:.3f} (nested selection: {metrics['auc_nested']:.3f})"
        )
    if "grading_skipped" in metrics:
        typer.echo(f"Grading was not validated: {metrics['grading_skipped']}")
    typer.echo(printable(f"Report: {output / 'report.html'}"))
