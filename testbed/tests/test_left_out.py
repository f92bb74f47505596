import os
import subprocess
import sys

import pytest

from harness import CHECKOUT

TESTS = """
import pytest

@pytest.mark.parametrize("n", range(3))
def test_without_a_tool(n):
    pytest.skip("install it")

@pytest.mark.faults
@pytest.mark.parametrize("n", range(2))
def test_slow(n):
    pass
"""
CONFTEST = """
from left_out import LeftOut

def pytest_configure(config):
    config.pluginmanager.register(LeftOut(config))
"""


@pytest.mark.parametrize("workers", [0, 2])
def test_a_run_ends_with_a_line_for_each_kind_that_did_not_run(tmp_path, workers):
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "conftest.py").write_text(CONFTEST)
    argv = [sys.executable, "-m", "pytest", "-c", CHECKOUT / "pyproject.toml", f"-n{workers}"]
    argv += ["-p", "xdist", "--rootdir", tmp_path, "--confcutdir", tmp_path, tmp_path]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    said = subprocess.run(argv, env=env, capture_output=True, text=True, check=True).stdout
    assert said.splitlines()[-2:] == [
        "Skipped 3: install it",
        "Left out 2 (faults): the slow trials of faults and limits; run `make test-faults`",
    ]
