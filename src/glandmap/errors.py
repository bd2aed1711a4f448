"""The errors that glandmap raises on purpose. Their messages are written for the user."""

from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike


class GlandmapError(Exception):
    """The base of every error that glandmap raises on purpose."""


class UsageError(GlandmapError, ValueError):
    """An option or argument has a value that cannot work."""


class UnusableError(GlandmapError, ValueError):
    """Data cannot be used. The message is a cause, which `naming` joins to the name of the data's file."""


class FileError(GlandmapError):
    """A file cannot be read, used or written. The message names the file and the cause."""

    def __init__(self, path: str | PathLike[str], cause: str) -> None:
        super().__init__(path, cause)
        self.path = path
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class MishapError(FileError):
    """Work failed through no fault of its input: the disk is full, say, or memory ran out."""


class GlandmapWarning(UserWarning):
    """Part of an input has no effect. The command line prints it as a note."""


@contextmanager
def blaming(path: str | PathLike[str], action: str) -> Iterator[None]:
    """Turn an operating-system error into a `FileError`: "<path>: cannot be <action> (<reason>)"."""
    try:
        yield
    except OSError as error:
        kind = MishapError if action == "written" else FileError
        raise kind(path, f"cannot be {action} ({error.strerror or error})") from error


@contextmanager
def naming(path: str | PathLike[str]) -> Iterator[None]:
    """Blame a file for data that the block finds unusable."""
    try:
        yield
    except UnusableError as error:
        raise FileError(path, str(error)) from error


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import into the line that installs the extra."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise GlandmapError(
            f"{purpose} needs {error.name}, from the '{extra}' extra. In glandmap's source folder, run: "
            f'uv sync --extra {extra}   (or: pip install ".[{extra}]")'
        ) from error
