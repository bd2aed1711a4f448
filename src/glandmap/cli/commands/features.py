"""`glandmap features`: texture features for each region of tissue."""

from pathlib import Path
from typing import Annotated

import typer

from glandmap.cli.app import app
from glandmap.cli.commands.components import Reduction, RuleName
from glandmap.cli.options import Mpp, OutputFile, Workers
from glandmap.cli.terminal import printable
from glandmap.components import DEFAULT_SETTINGS, MapSettings


@app.command()
def features(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...",
            help="Slides or component maps, folders of them, or tables with a 'path' column.",
        ),
    ],
    output: OutputFile,
    mpp: Mpp = None,
    region_um: Annotated[float, typer.Option(help="Side of a region in µm.")] = DEFAULT_SETTINGS.region_um,
    rule: RuleName = DEFAULT_SETTINGS.rule,
    reduction: Reduction = DEFAULT_SETTINGS.reduction,
    paper_features: Annotated[
        bool, typer.Option("--paper-features", help="Write only the 14 features that the paper selected.")
    ] = False,
    workers: Workers = None,
) -> None:
    """Write 156 texture features for each region of tissue, as CSV."""
    from glandmap.pipeline.feature_table import save_features
    from glandmap.texture import FEATURE_NAMES, PAPER_FEATURES

    settings = MapSettings(region_um=region_um, reduction=reduction, rule=rule)
    names = PAPER_FEATURES if paper_features else FEATURE_NAMES
    outcome = save_features(inputs, output, settings, names=names, mpp=mpp, workers=workers)
    for path in outcome.damaged:
        typer.echo(
            printable(f"warning: {path}: is damaged; its unreadable pixels were not measured"), err=True
        )
    for failure in outcome.failures:
        typer.echo(printable(f"error: {failure}"), err=True)
    if outcome.regions:
        typer.echo(
            printable(f"Wrote {output}: {outcome.regions:,} × {len(names)} features, one row a region")
        )
    raise typer.Exit(1 if outcome.failures else 0)
