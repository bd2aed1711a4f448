"""Printing text on any terminal, whatever users' files put into it."""

import codecs
import io
import sys
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer

from glandmap.errors import GlandmapWarning

_PLAIN_SIGNS = str.maketrans(
    {
        "μ": "u",
        "α": "alpha",
        "π": "pi",
        "σ": "sigma",
        "×": "x",
        "–": "-",
        "—": "-",
        "−": "-",
        "≥": ">=",
        "≤": "<=",
        "±": "+/-",
        "’": "'",
        "·": "-",
    }
)


def allow_any_encoding() -> None:
    """Redirected output has the system's code page on Windows, which may lack "µ", "²" or a file's name."""
    codecs.register_error("glandmap.plain", _spell_plainly)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="glandmap.plain")


def _spell_plainly(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    plain = unicodedata.normalize("NFKC", error.object[error.start : error.end]).translate(_PLAIN_SIGNS)
    return plain.encode("ascii", "backslashreplace").decode(), error.end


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
