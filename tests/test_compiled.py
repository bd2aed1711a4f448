import os
import subprocess
import sys

import pytest

MODULE = """
from glandmap.compiled import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), sum(double.stats.cache_hits.values()))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the user's cache folder is moved as on Linux")
@pytest.mark.parametrize(("cache", "second_run"), [("cache", "42 1"), ("__pycache__/unwritable", "42 0")])
def test_a_read_only_install_uses_the_users_cache_or_does_without(tmp_path, cache, second_run):
    (tmp_path / "module.py").write_text(MODULE)
    (tmp_path / "__pycache__").touch()  # A file in the folder's place stops even root from writing there.
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path / cache), "NUMBA_CACHE_DIR": ""}
    command = [sys.executable, tmp_path / "module.py"]
    runs = [subprocess.check_output(command, env=environment, text=True).strip() for _ in range(2)]
    assert runs == ["42 0", second_run]
