"""`glandmap train`, and the options that it shares with `evaluate`."""

import inspect
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from glandmap.cli.app import app
from glandmap.cli.commands.components import Reduction, RuleName
from glandmap.cli.options import DeviceName, LabelFile, Scheduler, Workers
from glandmap.cli.terminal import printable
from glandmap.errors import FileError, blaming
from glandmap.files import refuse_overwriting
from glandmap.learning.options import Method, Options

Command = Callable[..., None]

CohortPath = Annotated[
    Path,
    typer.Argument(metavar="COHORT", help="A cohort table (CSV or xlsx), or a folder of reviewed results."),
]


def _option(kind: object, panel: str, text: str, *names: str, **more: Any) -> object:
    return Annotated[kind, typer.Option(*names, help=text, rich_help_panel=panel, **more)]


_REGIONS, _CLASSIFIERS, _NETWORKS, _DENSE = "Regions", "fisher, logistic, svm", "alexnet-*", "dense, adapt"
_SHARED_OPTIONS = {
    "labels": LabelFile,
    "region_um": _option(float | None, _REGIONS, "Side of a region. Default: 480, or the largest image's."),
    "resolution": _option(float, _REGIONS, "µm a pixel at which components are classified."),
    "reduction": Reduction,
    "rule": RuleName,
    "select": _option(
        bool, _CLASSIFIERS, "Select features backward, in place of the paper's 14.", "--select"
    ),
    "tuning_patients": _option(int | None, _CLASSIFIERS, "Training patients that the selection uses."),
    "backbone": _option(str | None, _NETWORKS, "A timm model in place of AlexNet.", metavar="NAME"),
    "weights": _option(Path | None, _NETWORKS, "ImageNet weights, in place of a download.", metavar="FILE"),
    "epochs": _option(int, _NETWORKS, "Passes over the training regions."),
    "batch_size": _option(int, _NETWORKS, "Regions in a batch."),
    "input_px": _option(int | None, _NETWORKS, "Side of the network's pictures. Default: its own."),
    "start": _option(
        str,
        _DENSE,
        "A dense model; for dense also imagenet, timm:NAME or scratch.",
        "--from",
        metavar="NAME|PATH",
    ),
    "steps": _option(int | None, _DENSE, "Training steps of dense. Default: its recipe's."),
    "device": DeviceName,
    "workers": Workers,
    "scheduler": Scheduler,
    "cache": Annotated[
        Path | None, typer.Option(metavar="DIR", help="Folder for measurements. Default: your cache folder.")
    ],
}


def with_training_options(command: Command) -> Command:
    """Turn a command's `**options` into the options that `train` and `evaluate` share."""
    *own, _ = inspect.signature(command).parameters.values()
    shared = [
        inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=getattr(Options, name), annotation=kind
        )
        for name, kind in _SHARED_OPTIONS.items()
    ]
    command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    return command


def check_writable(folder: Path) -> None:
    """Find out now, and not after hours of training."""
    import tempfile

    with blaming(folder, "written"):
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()


@app.command()
@with_training_options
def train(
    cohort: CohortPath,
    method: Annotated[
        str,
        typer.Option(
            "--method", metavar="METHOD", help=", ".join(each for each in Method if each is not Method.COLOUR)
        ),
    ],
    output: Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="Model file to write.")],
    **options: Any,
) -> None:
    """Train a model on your own marked slides, for `map --model`."""
    from glandmap import learning
    from glandmap.learning.training import open_cohort

    Options.checked([Method.named(method)], **options)
    if output.is_dir():
        raise FileError(output, "is a folder; a model is one file, so give it a name")
    check_writable(output.parent)
    rows = open_cohort(cohort, options["labels"])
    named = [cohort, options["labels"], options["weights"], options["start"]]
    refuse_overwriting(
        output, filter(None, [*named, *(path for row in rows for path in (row.path, row.annotations))])
    )
    learning.train(rows, method, name=output.stem, **options).save(output)
    use = f"glandmap map SLIDE -o DIR --model {shlex.quote(str(output))}"
    typer.echo(printable(f"Wrote {output}, trained on {len(rows):,} image(s). Use it with: {use}"))
