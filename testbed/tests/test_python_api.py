"""`import pqdns`, as a script, a thread, a coroutine and a notebook use it."""

import asyncio
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbclient
import nbformat
import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure

import pqdns
from harness import CHECKOUT
from made_up_runs import Figures, made_up

NOTEBOOK = CHECKOUT / "examples/first-run.ipynb"
SMALL = {"name": "small", "algorithm": "ed25519", "workload": {"queries": 3}}


def test_importing_it_loads_no_library():
    code = "import sys; old = set(sys.modules); import pqdns; print(*set(sys.modules) - old)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names == {"pqdns"}


def test_the_example_runs_in_a_jupyter_kernel(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    # Over Unix sockets, so that the kernel listens on no port.
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.km = client.create_kernel_manager()
    client.km.transport, client.km.ip = "ipc", str(tmp_path / "k")
    client.execute(cleanup_kc=True)
    table, cells, _, plot = (c.outputs[-1].data for c in notebook.cells if c.cell_type == "code")
    assert table["text/html"].count("10/10") == cells["text/plain"].count(" ok ") == 4
    assert "ml-dsa-44" in plot["image/svg+xml"]


def test_the_example_runs_as_a_script(tmp_path):
    code = [cell.source for cell in nbformat.read(NOTEBOOK, 4).cells if cell.cell_type == "code"]
    script = "\n".join([*code, "print(run.cells['roundTrips'].to_list())"])
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed == "[1.0, 1.0, 3.0, 2.0]\n"


def test_it_runs_in_a_thread_and_leaves_the_process_as_it_was(tmp_path, monkeypatch):
    def refuse(*arguments):
        raise AssertionError(arguments)

    scenario = SMALL | {"matrix": {"maxUdpSize": np.array([512, 1232])}}
    with monkeypatch.context() as patch, ThreadPoolExecutor() as thread:
        for module, name in [(signal, "signal"), (signal, "siginterrupt"), (os, "putenv")]:
            patch.setattr(module, name, refuse)
        options = {"set": {"workload.queries": 2}, "runs": tmp_path, "quiet": True}
        run = thread.submit(pqdns.run, scenario, **options).result()
    assert run.sound
    shown = run.cells.select("maxUdpSize", "status", "validated", pl.col("p50") > 0)
    assert shown.rows() == [(512, "ok", 2, True), (1232, "ok", 2, True)]
    assert run.queries["maxUdpSize"].to_list() == [512, 512, 1232, 1232]
    assert isinstance(run.plot("cdf"), Figure)
    assert pqdns.open_run(runs=tmp_path).cells.equals(run.cells)


def test_cancelling_the_coroutine_ends_the_run_and_its_programs(tmp_path):
    async def story():
        endless = {"workload.queries": 100_000, "network.delay": "2ms"}
        task = asyncio.create_task(pqdns.run_async(SMALL, set=endless, runs=tmp_path, quiet=True))
        while not (task.done() or any(tmp_path.glob("*/cells/*/*/client/probe.log"))):
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert pqdns.open_run(runs=tmp_path).state == "cancelled"
        assert pqdns.open_run(runs=tmp_path).queries.is_empty()
        return await pqdns.run_async(SMALL, runs=tmp_path, quiet=True)

    assert asyncio.run(story()).cells["validated"].to_list() == [3]
    children = " ".join(f.read_text() for f in Path("/proc/self/task").glob("*/children")).split()
    assert not {Path(f"/proc/{pid}/comm").read_text() for pid in children} & {
        "unshare\n",
        "nsenter\n",
    }


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ("dmeo", {}, "no such file"),
        (7, {}, "not a scenario"),
        (SMALL | {"algorithm": "ml-dsa44x"}, {}, "did you mean ml-dsa-44"),
        (SMALL | {"seed": object()}, {}, "is not text, a number"),
        (SMALL, {"set": {"workload.queries": -1}}, "workload.queries"),
        (SMALL, {"set": ["rounds=2"]}, "is no dict"),
        (SMALL, {"jobs": 0}, "jobs"),
        (SMALL, {"backend": "docker"}, "unknown backend"),
    ],
)
def test_bad_input_raises_and_stores_nothing(tmp_path, scenario, options, message):
    with pytest.raises(pqdns.InputError, match=message):
        pqdns.run(scenario, runs=tmp_path, **options)
    assert not any(tmp_path.iterdir())


def test_a_runs_text_stays_text_in_a_notebook(tmp_path):
    stored = made_up(tmp_path, {"a": Figures()})
    manifest = stored.folder / "manifest.json"
    stored.manifest.name = "<script>"
    manifest.write_text(stored.manifest.model_dump_json())
    html = pqdns.open_run(stored.folder)._repr_html_()
    assert "&lt;script&gt;" in html
    assert "<script" not in html
