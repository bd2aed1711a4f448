"""Printing text that comes from users' files."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from glandmap.errors import GlandmapWarning


def printable(text: str) -> str:
    """Keep a file's name or text from steering the terminal, or from breaking its line."""
    return "".join(character if character.isprintable() else "?" for character in text)


@contextmanager
def showing_notes() -> Iterator[None]:
    """Print each of glandmap's own warnings once, as a plain line on standard error."""
    shown: set[str] = set()
    show_other = warnings.showwarning

    def show(message: Warning | str, category: type[Warning], *place: Any, **more: Any) -> None:
        if not issubclass(category, GlandmapWarning):
            show_other(message, category, *place, **more)
        elif str(message) not in shown:
            shown.add(str(message))
            typer.echo(f"note: {printable(str(message))}", err=True)

    with warnings.catch_warnings(action="always", category=GlandmapWarning):
        warnings.showwarning = show
        yield
