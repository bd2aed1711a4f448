"""The command line. Exit status: 0 all done, 1 some input failed, 2 wrong usage."""

import atexit
import gc
import importlib
import sys
from collections.abc import Sequence

import typer

from glandmap.cli.app import app
from glandmap.cli.terminal import allow_any_encoding, showing_notes
from glandmap.errors import GlandmapError, UsageError
from glandmap.progress import showing_progress

__all__ = ["main"]

# Each module registers its command as it loads, so this is their order in --help.
_COMMANDS = ("demo", "map", "view", "case", "info", "components", "features", "train", "evaluate", "phase")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run one command and exit with its status."""
    # By default the collector rescans the libraries many times while they load, and again at exit.
    gc.set_threshold(200_000)
    atexit.register(_skip_last_collection)
    allow_any_encoding()
    for command in _COMMANDS:
        importlib.import_module(f"glandmap.cli.commands.{command}")
    try:
        with showing_progress(), showing_notes():
            app(arguments, prog_name="glandmap")
    except GlandmapError as error:
        typer.echo(f"error: {error}", err=True)
        sys.exit(2 if isinstance(error, UsageError) else 1)


def _skip_last_collection() -> None:
    # torch's compiler would report whatever is left uncollected as a leak.
    if "torch" not in sys.modules:
        gc.freeze()
