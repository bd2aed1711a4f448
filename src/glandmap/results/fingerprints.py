"""Knowing an image by its content, whatever its name and date."""

import hashlib
from pathlib import Path

from glandmap.errors import blaming

SAMPLE_BYTES = 2**14
SAMPLE_COUNT = 256


def fingerprint(path: Path) -> str:
    """Return a hash of a file's size and content: all of it up to 4 MB, else samples spread over it."""
    digest = hashlib.sha256()
    with blaming(path, "read"):
        for member in sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]:
            size = member.stat().st_size
            digest.update(str(size).encode())
            stride = max(SAMPLE_BYTES, size // SAMPLE_COUNT)
            with member.open("rb", buffering=0) as file:
                for offset in [*range(0, size, stride), max(0, size - SAMPLE_BYTES)]:
                    file.seek(offset)
                    digest.update(file.read(SAMPLE_BYTES))
    return digest.hexdigest()[:16]
