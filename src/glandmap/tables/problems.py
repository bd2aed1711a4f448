"""Reporting all of a table's faults at once."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from glandmap.errors import FileError
from glandmap.files import StrPath
from glandmap.tables.rows import Row

MAX_PROBLEMS_SHOWN = 100

Value = TypeVar("Value")


class Problems:
    """Gathers the faults of one table, so that its user can mend them all in one go."""

    def __init__(self, path: StrPath) -> None:
        self._path = path
        self._causes: list[str] = []

    def add(self, error: FileError, row: Row | None = None) -> None:
        """Note an error. One about another file gains the line of the `row` that names that file."""
        if Path(error.path) == Path(self._path):
            self._causes.append(error.cause)
        else:
            self._causes.append(str(error) if row is None else f"line {row.line}: {error}")

    @contextmanager
    def gathering(self, row: Row | None = None) -> Iterator[None]:
        """Note a `FileError` that the block raises, and carry on after the block."""
        try:
            yield
        except FileError as error:
            self.add(error, row)

    def attempt(self, function: Callable[..., Value], *arguments: object) -> Value | None:
        """Return `function(*arguments)`, or note its `FileError` and return None."""
        with self.gathering():
            return function(*arguments)
        return None

    def raise_any(self) -> None:
        if len(self._causes) == 1:
            raise FileError(self._path, self._causes[0])
        if self._causes:
            shown = self._causes[:MAX_PROBLEMS_SHOWN]
            if hidden := len(self._causes) - len(shown):
                shown.append(f"and {hidden} more")
            raise FileError(self._path, "\n  ".join([f"has {len(self._causes)} problems", *shown]))
