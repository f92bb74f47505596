"""Installs pqdns as users do, outside the checkout. `make test-install` runs these."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import pytest

from harness import CHECKOUT

pytestmark = pytest.mark.install

NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
# Another user may not be able to read the interpreter that runs the tests.
PYTHON = shutil.which("python3", path=os.defpath) or sys.executable
# BIND keeps no connection, and takes no datagram over 4,096 bytes.
RESOLVERS = {"knot": [], "bind": ["resolver.software=bind", "transport=native,tcp-fresh,arrf"]}


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o777)
        yield Path(name)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo_on_two_resolvers_also_as_an_ordinary_user(folder, source):
    # Shares the checkout's build of the dependencies, which takes minutes.
    building = {"CARGO_TARGET_DIR": str(CHECKOUT / "target")} | os.environ
    package = f"git+file://{CHECKOUT}"
    if source == "wheel":
        build = [sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, CHECKOUT]
        subprocess.run(build, check=True, env=building)
        [package] = folder.glob("*.whl")
    subprocess.run([PYTHON, "-m", "venv", folder / "env"], check=True)
    subprocess.run([folder / "env/bin/pip", "install", "-q", package], check=True, env=building)

    users = [[], NOBODY] if os.geteuid() == 0 else [[]]
    for (n, user), (resolver, sets) in product(enumerate(users), RESOLVERS.items()):
        argv = [*user, folder / "env/bin/pqdns", "run", "demo", "--json", "--runs", f"runs-{n}"]
        argv += [f"--set={one}" for one in sets]
        env = {"PATH": os.defpath, "HOME": str(folder / f"home-{n}")}
        done = subprocess.run(argv, cwd=folder, env=env, stdout=subprocess.PIPE, check=True)
        cells = json.loads(done.stdout)["cells"]
        found = [(c["software"]["resolver"]["name"], c["status"], c["validated"]) for c in cells]
        assert found == [(resolver, "ok", 60)] * 9
