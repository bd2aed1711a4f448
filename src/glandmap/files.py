"""Writing files so that a reader, or a crash, never finds half of one."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from glandmap.errors import FileError, blaming

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_file(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path with the same ending, which becomes `path` if the block succeeds."""
    path = Path(path)
    scratch = path.with_name(f".{secrets.token_hex(4)}-{path.name[-48:]}")
    with blaming(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)


def write_file(path: StrPath, content: str | bytes) -> None:
    """Write text (as UTF-8) or bytes atomically."""
    with atomic_file(path) as scratch:
        scratch.write_bytes(content.encode() if isinstance(content, str) else content)


def refuse_overwriting(output: StrPath, inputs: Iterable[StrPath]) -> None:
    """Stop if `output` is one of the `inputs`, under any name."""
    output = Path(output)
    if output.exists() and any(Path(path).exists() and output.samefile(path) for path in inputs):
        raise FileError(output, "is also an input; choose another output name")
