"""Drives pqdns as its users do."""

import json
import os
import re
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path

import pytest

from pqdns.backends.local.placing import place
from pqdns.concurrency import run_interruptibly
from pqdns.experiment.stages import STAGES, Attempt
from pqdns.experiment.testbed import running
from pqdns.plan.cell import Planner
from pqdns.runs.reader import open_run
from pqdns.scenario.load import from_document
from pqdns.software import RESOLVERS

CHECKOUT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "pqdns"]
#: The Recursor takes too long to build for `make test`.
EACH_RESOLVER = [
    pytest.param(name, marks=[pytest.mark.products] * (name == "powerdns")) for name in RESOLVERS
]


def shared(name):
    """Other people's data, which is not ours to ship."""
    file = CHECKOUT.parent / "shared/data" / name
    if not file.exists():
        pytest.skip("they need other people's data; testbed/tests/outside-data.md says where it is")
    return file


def pqdns(*arguments, status=0, env=None, cwd=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)],
        capture_output=True,
        text=True,
        timeout=900,
        env=os.environ | (env or {}),
        cwd=cwd,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr + done.stdout[:3000]
    return done


def _document(keys):
    """Tests of other things replay on a few servers, over paths with no loss and no delay."""
    if re.search("traffic|replay|shotgun|ramp", repr(keys)):
        if "profile" not in repr(keys):
            keys = keys | {"network": keys.get("network", {}) | {"profile": "uniform"}}
        if "servers'" not in repr(keys.get("matrix")):
            keys = keys | {"zones": {"servers": 8} | keys.get("zones", {})}
    return {"name": "test"} | keys


def scenario_file(folder, **keys):
    file = folder / "scenario.yaml"
    file.write_text(json.dumps(_document(keys)))
    return file


class Outcome:
    """A finished run: its result JSON, and its folder."""

    def __init__(self, result):
        self.result = result
        self.cells = result["cells"]
        self.run = open_run(Path(result["path"]))

    def cell(self, **values):
        """Keywords name axes by the last part of their key."""
        [found] = [
            cell
            for cell in self.cells
            if values.items() <= {k.split(".")[-1]: v for k, v in cell["settings"].items()}.items()
        ]
        return found

    def table(self, name, cell):
        return self.run.table(name, cell["id"])

    def trial(self, cell):
        return self.run.trials[cell["id"]][0]


def run(folder, status=0, env=None, **keys):
    file = scenario_file(folder, **keys)
    done = pqdns("run", file, "--runs", folder / "runs", "--json", status=status, env=env)
    return Outcome(json.loads(done.stdout))


def cells_of(folder=Path(), **keys):
    return from_document(_document(keys), folder).cells


def plan_of(folder, **keys):
    [cell] = cells_of(folder, **keys)
    return Planner(folder).plan(cell)


def in_testbed(folder, work, **keys):
    """Starts one cell with clear links, and returns what `work` makes of it."""
    plan = plan_of(folder, **keys)

    async def go():
        async with running(plan, place, folder / "cell") as testbed:
            return await work(testbed)

    return run_interruptibly(go())


def attempted(plan, folder, *steps):
    """One round in this process, where a test can break its parts. By default, with every step."""
    attempt = Attempt(plan, place, folder / "cell")

    async def go():
        async with aclosing(attempt):
            await attempt.run(*steps or (step for stage in STAGES for step in stage.steps))

    run_interruptibly(go())
    return attempt.trial


def zone_file(folder, origin, *records, name="zone"):
    lines = [f"$ORIGIN {origin}", "$TTL 1h", "@ SOA ns hostmaster 1 2h 1h 2w 1h", *records]
    (folder / name).write_text("\n".join(lines) + "\n")
    return name
