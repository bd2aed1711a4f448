import pytest

from glandmap import read_annotations


@pytest.fixture
def read(tmp_path):
    """Read annotations from text or bytes. The file's name says nothing of its format."""

    def from_content(content, **options):
        path = tmp_path / "outlines"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_annotations(path, **options)

    return from_content
