"""`glandmap evaluate`: the accuracy of methods and models on a cohort."""

from pathlib import Path
from typing import Annotated, Any

import typer

from glandmap.cli.app import app
from glandmap.cli.commands.train import CohortPath, check_writable, with_training_options
from glandmap.cli.options import OutputFolder, Threshold
from glandmap.cli.terminal import printable
from glandmap.learning.options import Method

_VALIDATION = "Validation (default: leave one patient out)"


@app.command(context_settings={"allow_extra_args": True})
@with_training_options
def evaluate(
    context: typer.Context,
    cohort: CohortPath,
    output: OutputFolder,
    methods: Annotated[
        list[str] | None, typer.Option("--method", metavar="METHOD...", help=f"Any of {', '.join(Method)}.")
    ] = None,
    models: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="NAME|PATH", help="A finished model to test. Repeatable."),
    ] = None,
    threshold: Threshold = 0.5,
    folds: Annotated[
        int | None, typer.Option(metavar="K", help="K folds of whole patients.", rich_help_panel=_VALIDATION)
    ] = None,
    leave_out: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN", help="Leave out each site, scanner... in turn.", rich_help_panel=_VALIDATION
        ),
    ] = None,
    curve: Annotated[
        bool,
        typer.Option(
            "--curve", help="Also vary the number of training patients.", rich_help_panel=_VALIDATION
        ),
    ] = False,
    sweep: Annotated[
        bool,
        typer.Option("--sweep", help="Also vary the region size and reduction.", rich_help_panel=_VALIDATION),
    ] = False,
    **options: Any,
) -> None:
    """Measure methods, or finished models, on patients that they were not trained on."""
    from glandmap import learning
    from glandmap.learning.evaluation.saving import check_folder

    # In "--method fisher svm", svm arrives as an argument. If the cohort comes after it, they change places.
    more = list(context.args)
    if more and str(cohort) in tuple(Method):
        more, cohort = [str(cohort), *more[:-1]], Path(more[-1])
    if methods:
        methods = [name for words in [*methods, *more] for name in words.split(",")]
    elif models:
        models = [*models, *more]
    check_writable(output)
    check_folder(output, cohort)
    evaluation = learning.evaluate(
        cohort,
        methods or [],
        models=models or [],
        folds=folds,
        leave_out=leave_out,
        threshold=threshold,
        curve=curve,
        sweep=sweep,
        **options,
    )
    report = evaluation.save(output)
    for note in evaluation.notes:
        typer.echo(f"note: {printable(note)}", err=True)
    width = max(map(len, evaluation.metrics))
    for name, metrics in evaluation.metrics.items():
        typer.echo(f"{printable(name):{width}}  {_headline(metrics)}")
    typer.echo(printable(f"Report: {report}"))


def _headline(metrics: dict[str, Any]) -> str:
    auc = "no AUC (one class)" if metrics["auc"] is None else f"AUC {metrics['auc']:.3f}"
    if interval := metrics["auc_interval_95"]:
        auc += " ({:.3f} to {:.3f})".format(*interval)
    elif metrics["auc"] is not None:
        auc += f" (no interval: {metrics['why_no_interval']['auc']})"
    return f"{auc}, error rate {metrics['error_rate']:.1%}, on {metrics['regions']:,} regions"
