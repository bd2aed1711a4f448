import io
import json
import sys

import pytest

from glandmap.cli import main
from tests.support.batches import write_slide


@pytest.fixture(params=["cp1252", "cp932", "gbk"])
def redirected(request, monkeypatch):
    """Run a command with its output in a file, as Windows encodes it in the West, Japan or China."""

    def run(*arguments):
        stream = io.TextIOWrapper(io.BytesIO(), request.param, write_through=True)
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            patch.setattr(sys, "stderr", stream)
            with pytest.raises(SystemExit):
                main(list(map(str, arguments)))
        return stream.buffer.getvalue().decode(request.param)

    return run


@pytest.mark.parametrize("command", ["", "map", "case", "evaluate", "phase grade"])
def test_help_prints_in_any_code_page(redirected, command):
    text = redirected(*command.split(), "--help")
    assert "Usage:" in text
    assert "\\" not in text


def test_results_and_names_print_in_any_code_page(redirected, tmp_path):
    slide = write_slide(tmp_path / "한.tif")
    assert " mm2" in redirected("map", slide, "-o", tmp_path / "out").replace("²", "2")
    assert "2 um" in redirected("info", slide).replace("µ", "u").replace("μ", "u")
    assert json.loads(redirected("info", slide, "--json"))["mpp"] == 2
    assert "\\ud55c.svs" in redirected("info", tmp_path / "한.svs")
