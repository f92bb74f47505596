"""Cells whose traffic DNS Shotgun sends: its recorded results, and the real program."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import pqdns, run, scenario_file, shared
from pellets import pellet_file
from pqdns.analysis.timeline import timeline
from serving import idle, ok

ZONES = {"servers": 1, "tldServers": 1}
GENERATED = {"domains": 20, "clients": 5}

# Sends the pellet's queries on time, and then gives results that the real program once wrote.
RECORDING = """#!{python}
import contextlib, os, shutil, socket, struct, sys, time
given = dict(zip(sys.argv[1::2], sys.argv[2::2]))
pellet, client = open(given["--read"], "rb"), socket.socket(type=socket.SOCK_DGRAM)
pellet.read(24)
with contextlib.suppress(PermissionError):
    os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(1))
began = time.monotonic()
while header := pellet.read(16):
    seconds, microseconds, length, _ = struct.unpack("<4I", header)
    if length:
        time.sleep(max(began + seconds + microseconds / 1e6 - time.monotonic(), 0))
        client.sendto(pellet.read(length)[48:], (given["--server"], 53))
        with contextlib.suppress(BlockingIOError):
            while True:
                client.recv(1, socket.MSG_DONTWAIT)
os.makedirs(given["--outdir"] + "/data")
shutil.copy({recorded!r}, given["--outdir"] + "/data/clients.json")
"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder, results = tmp_path_factory.mktemp("recorded"), shared("shotgun/v20240219-UDP.json")
    (folder / "replay.py").write_text(
        RECORDING.format(python=sys.executable, recorded=str(results))
    )
    (folder / "replay.py").chmod(0o755)
    workload = {"kind": "shotgun", "generated": GENERATED, "duration": "1s"}
    return run(
        folder,
        status=1,
        algorithm="ecdsa-p256",
        zones=ZONES,
        workload=workload | {"shotgun": {"program": "replay.py"}},
        # About as many fail at this loss as did in the recording.
        matrix={"workload.rate": [896, 999], "network.client.loss": ["20%"]},
        include=[{"workload.rate": 896, "network.client.loss": "0%"}],
    )


def test_its_counts_become_a_cell_with_what_it_cannot_say_unknown(recorded):
    cell = recorded.cell(rate=896, loss="20%")
    counts = [cell[key] for key in ("status", "queries", "answered", "failed", "validated")]
    assert counts == ["ok", 896, 575, 321, None]
    assert (cell["latencyMs"]["p50"], cell["load"]["nxdomainShare"]) == (3, round(24 / 896, 4))
    assert cell["upstream"]["bytesPerQuery"] > 0


def test_timeouts_that_the_packets_do_not_show_make_the_cell_invalid(recorded):
    cell = recorded.cell(loss="0%")
    assert (cell["status"], cell["failedBy"]["scenario"]) == ("invalid", 0)
    assert cell["reason"].startswith("every query is accounted for: 321 of 321")


def test_a_lost_last_burst_makes_the_cell_invalid(recorded):
    cell = recorded.cell(rate=999)
    assert (cell["status"], cell["reason"]) == ("invalid", "every query was sent: 896 of 999")
    assert cell["latencyMs"]["p50"] is None


def test_a_sound_cell_is_exported_with_shotguns_own_counts(recorded, tmp_path):
    done = pqdns("export", recorded.run.folder, "--format", "shotgun", "-o", tmp_path / "out")
    [file] = done.stdout.splitlines()
    original = shared("shotgun/v20240219-UDP.json")
    ours, theirs = (json.loads(Path(f).read_text())["stats_sum"] for f in (file, original))
    assert {key for key in theirs if ours[key] != theirs[key]} <= {"since_ms", "until_ms"}
    assert "-o FOLDER" in pqdns("export", recorded.run.folder, "--format=shotgun", status=2).stderr


def test_the_service_shows_it_and_says_that_it_has_no_single_queries(recorded, monkeypatch):
    folder, cell = recorded.run.folder, recorded.cell(rate=896, loss="20%")
    api, url = idle(folder.parent, monkeypatch), f"/api/runs/{folder.name}"
    assert ok(api.get(url))["cells"] == recorded.cells
    for route, methods in ok(api.get("/openapi.json"))["paths"].items():
        if route.startswith("/api/runs/{id}") and "get" in methods:
            asked = route.format(
                id=folder.name, cell=cell["id"], round=1, query=1, path="manifest.json"
            )
            ok(api.get(asked), 404 if route.endswith(("ladder", "pcap")) else 200)
    sent = ok(api.get(f"{url}/cells/{cell['id']}/rounds/1/timeline"))["queriesPerSecond"]
    assert sent == timeline(recorded.run, cell["id"], 1).queries_per_second


def test_a_missing_program_is_named_before_anything_starts(tmp_path):
    file = scenario_file(tmp_path, workload={"kind": "shotgun", "shotgun": {"program": "absent"}})
    done = pqdns("run", file, "--runs", tmp_path / "runs", status=2)
    assert f"no program {tmp_path}/absent" in done.stderr
    assert not (tmp_path / "runs").exists()


@pytest.fixture
def installed():
    found = shutil.which("replay.py")
    return found or pytest.skip("they need DNS Shotgun; install it, and put replay.py on PATH")


def test_the_real_program_sends_what_the_engine_does(tmp_path, installed):
    outcome = run(
        tmp_path,
        network={"delay": "5ms"},
        zones=ZONES,
        workload={"generated": GENERATED | {"rate": 50, "duration": "3s"}},
        matrix={"workload.kind": ["replay", "shotgun"]},
    )
    ours, theirs = outcome.cell(kind="replay"), outcome.cell(kind="shotgun")
    assert ours["queries"] == ours["answered"] == theirs["queries"] == theirs["answered"]
    sent = timeline(outcome.run, theirs["id"], 1).queries_per_second
    assert all(20 < rate < 80 for rate in sent)

    files = pqdns("export", outcome.run.folder, "--format=shotgun", "-o", tmp_path).stdout.split()
    totals = [json.loads(Path(file).read_text())["stats_sum"] for file in files]
    lengths = [total["until_ms"] - total["since_ms"] for total in totals]
    assert lengths[0] == pytest.approx(lengths[1], rel=0.1)
    for tool in ("latency", "response-rate", "connections"):
        program = Path(installed).resolve().parent / f"tools/plot-{tool}.py"
        subprocess.run([sys.executable, program, "-o", tmp_path / "plot.svg", *files], check=True)


def test_the_real_program_cannot_measure_truncated_answers(tmp_path, installed):
    folder = tmp_path / "traffic"
    names = [f"www.domain{number}.com." for number in range(20)]
    pqdns("import", pellet_file(tmp_path, names, dnssec_ok=True), "-o", folder)
    workload = {"kind": "shotgun", "traffic": "traffic", "timeout": "1s"}
    [cell] = run(tmp_path, status=1, zones=ZONES, workload=workload).cells
    assert cell["status"] == "invalid"
    assert "20 of 20 were truncated" in cell["reason"]
