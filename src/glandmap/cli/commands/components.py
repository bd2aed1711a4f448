"""`glandmap components`: nuclei, stroma and lumina on a slide."""

from pathlib import Path
from typing import Annotated

import typer

from glandmap.cli.app import app
from glandmap.cli.options import Mpp, OutputFile, Workers
from glandmap.cli.terminal import printable
from glandmap.components import DEFAULT_SETTINGS, MapSettings, Rule

RuleName = Annotated[
    Rule, typer.Option("--rule", help="How thresholds are chosen. 'paper' reproduces Han et al. (2020).")
]
Reduction = Annotated[float, typer.Option(help="Size of the map against the image at 0.5 µm/px, up to 1.")]


@app.command()
def components(
    slide: Annotated[Path, typer.Argument(metavar="SLIDE", help="An H&E slide or picture.")],
    output: OutputFile,
    mpp: Mpp = None,
    rule: RuleName = DEFAULT_SETTINGS.rule,
    reduction: Reduction = DEFAULT_SETTINGS.reduction,
    workers: Workers = None,
) -> None:
    """Map nuclei, stroma and lumina as an OME-TIFF that lies over the slide."""
    from glandmap.components import output_paths, save_components
    from glandmap.slides import find_tissue, open_slide

    settings = MapSettings(reduction=reduction, rule=rule)
    paths = output_paths(output)
    with open_slide(slide, mpp=mpp) as opened:
        saved = save_components(
            opened, find_tissue(opened, workers=workers), output, settings, workers=workers
        )
    if saved.damaged_regions:
        typer.echo(
            printable(f"warning: {slide}: is damaged; its unreadable pixels are left unmapped"), err=True
        )
    thresholds = saved.thresholds
    typer.echo(f"Nucleus threshold {thresholds.nucleus - thresholds.offset:.2f}: {thresholds.basis}")
    for path in paths:
        typer.echo(printable(f"Wrote {path}"))
