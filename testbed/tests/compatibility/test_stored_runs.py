"""A run that an earlier release stored opens whole, and gives the figures that it gave then."""

import csv
import io
import json
import struct
import tarfile
from pathlib import Path
from typing import get_args
from xml.etree import ElementTree

import pytest

from harness import pqdns
from pqdns.algorithms import CLASSICAL_NUMBERS
from pqdns.analysis.misses import with_misses
from pqdns.analysis.result import result_of
from pqdns.archive import Limits
from pqdns.errors import InputError
from pqdns.experiment.repeating import scenario_of
from pqdns.regression import history
from pqdns.report import exports, shotgun
from pqdns.runs import transfer
from pqdns.runs.reader import Damaged, open_run
from pqdns.runs.records import FORMAT_VERSION, FailedBy
from pqdns.runs.tables import TABLES
from pqdns.scenario.keys import with_value
from pqdns.scenario.load import from_document
from serving import idle, ok

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def version(request):
    return request.param


@pytest.fixture
def expected(version):
    return json.loads((HERE / f"format-{version}.json").read_text())


@pytest.fixture
def folder(version, tmp_path):
    with tarfile.open(HERE / f"format-{version}.tar.gz") as packed:
        packed.extractall(tmp_path / "runs")
    [found] = (tmp_path / "runs").iterdir()
    return found


def known_then(now, then):
    """A later release may add fields."""
    if isinstance(now, dict) and then and isinstance(then, dict):
        return {key: known_then(now[key], then[key]) for key in then if key in now}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(known_then, now, then))
    return now


def test_every_figure_is_as_it_was(folder, expected):
    assert known_then(json.loads(pqdns("show", folder, "--json").stdout), expected) == expected
    assert f"{expected['cells'][0]['latencyMs']['p50']:.1f}" in pqdns("show", folder).stdout
    assert json.loads(pqdns("regress", folder, folder, "--json").stdout)["passed"]


def test_it_ran_on_knot(folder):
    for cell in json.loads(pqdns("show", folder, "--json").stdout)["cells"]:
        software = cell["software"]
        stock = {"name": "knot", "title": None, "sha256": None}
        assert software["resolver"] == stock | {"version": "5.6.0"}
        assert software["servers"] == stock | {"version": "3.2.6"}
        resolved = open_run(folder).cell(cell["id"]).resolved
        by = "resolver" if resolved["transport"] == "tcp-reuse" else "sidecar"
        assert cell["retriedBy"] == by


def test_its_protection_is_derived_from_its_keys(folder):
    run = open_run(folder)
    for cell in result_of(run).cells:
        keys = {key["number"] for zone in run.cell(cell.id).zones.values() for key in zone.keys}
        safe = cell.secure and keys.isdisjoint(CLASSICAL_NUMBERS)
        assert (cell.protection, cell.forged_accepted) == ("all" if safe else "none", None)


def test_its_sidecars_had_no_guard(folder):
    cells = [cell.resolved for cell in open_run(folder).manifest.cells]
    assert {c["sidecar"]["guard"] for c in cells if c["transport"] != "tcp-reuse"} == {False}


def test_it_is_repeated_with_the_defaults_that_it_had(folder):
    run = open_run(folder)
    for cell, entry in zip(scenario_of(run, False, False).cells, run.manifest.cells, strict=True):
        assert known_then(cell.settings.model_dump(mode="json"), entry.resolved) == entry.resolved
        assert {cell.settings.network.link(p).delay for p in ("client", "sld")} == {5_000_000}


def test_the_service_runs_it_again_with_the_defaults_that_it_had(folder, monkeypatch):
    client, entries = idle(folder.parent, monkeypatch), open_run(folder).manifest.cells
    again = ok(client.post(f"/api/runs/{folder.name}/rerun"), 202)["id"]
    queued = from_document(ok(client.get(f"/api/runs/{again}/setup"))["scenario"], folder)
    for cell, entry in zip(queued.cells, entries, strict=True):
        assert known_then(cell.settings.model_dump(mode="json"), entry.resolved) == entry.resolved


@pytest.mark.parametrize(
    ("key", "value", "said"),
    [
        ("maxUdpSize", 1400, "the maxUdpSize that they had"),
        ("workload.shotgun.program", "replay.py", "only the pqdns command takes it"),
    ],
)
def test_the_service_refuses_to_run_it_again_otherwise(folder, monkeypatch, key, value, said):
    manifest = json.loads((folder / "manifest.json").read_text())
    cell = manifest["cells"][0]
    cell["resolved"] = with_value(cell["resolved"], tuple(key.split(".")), value)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    refusal = ok(idle(folder.parent, monkeypatch).post(f"/api/runs/{folder.name}/rerun"), 422)
    assert said in refusal["error"]


def test_every_table_and_export(folder, expected):
    run = open_run(folder)
    probe, replay = expected["cells"]

    def export(*how):
        return "".join(exports.export(run, *how))

    for name in TABLES.keys() - {"latencies"}:
        stored = [len(run.table(name, cell["id"])) for cell in (probe, replay)]
        assert (stored[0] > 0, stored[1] > 0) == (name != "timeline", True)
        rows = list(csv.DictReader(io.StringIO(export("csv", name))))
        assert len(rows) == sum(stored)
    assert run.table("latencies", replay["id"]).is_empty()
    for form in set(get_args(exports.Format)) - {"svg"}:
        assert "replay" in export(form)
    for plot in ("bars", "cdf", "percentiles", "timeline"):
        assert ElementTree.fromstring(export("svg", "cells", plot)).tag.endswith("svg")
    requests = [json.loads(text)["stats_sum"]["requests"] for text in shotgun.files(run).values()]
    assert sum(requests) == probe["queries"] + replay["queries"]


def test_every_route_that_reads_a_run(folder, expected, monkeypatch):
    client, run = idle(folder.parent, monkeypatch), folder.name
    probe, replay = (cell["id"] for cell in expected["cells"])
    paths = ok(client.get("/openapi.json"))["paths"]
    answers = {}
    for route in (p for p in paths if p.startswith("/api/runs/{id}") and "get" in paths[p]):
        cell = replay if route.endswith("timeline") else probe
        url = route.format(id=run, cell=cell, round=2, query=1, path="manifest.json")
        answers[route.rpartition("/")[2]] = ok(client.get(url))
    assert all(answers[key] for key in answers.keys() - {"sweeps", "by-server"})
    assert answers["by-server"] == {}
    assert known_then(answers["{id}"], expected) == expected
    assert answers["{cell}"]["captured"] == [1, 2]

    packets = open_run(folder).table("packets", probe).filter(round=2, query=1)
    pcap = answers["pcap"].content
    assert struct.unpack_from("<I", pcap) == (0xA1B23C4D,)
    assert len(pcap) == 24 + 16 * len(packets) + packets["bytes"].sum()
    for view in ("ladder", "queries", "chain"):
        assert ok(client.get(f"/api/runs/{run}/cells/{replay}/{view}"))
    assert run in client.get("/api/runs").text
    assert run in ok(client.get("/metrics")).text
    for view in ("compare", "compare/export"):
        assert ok(client.get(f"/api/{view}", params={"run": [run, run]}))
    copy = ok(client.post("/api/archives", content=answers["archive"].content), 201)["id"]
    assert ok(client.get(f"/api/runs/{copy}"))["cells"] == answers["{id}"]["cells"]


@pytest.mark.parametrize(
    ("stated", "message"),
    [(FORMAT_VERSION + 1, "needs a newer pqdns"), (0, "not a version"), ("2", "not a version")],
)
def test_another_version_is_refused(folder, stated, message):
    manifest = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(manifest | {"formatVersion": stated}))
    with pytest.raises(InputError, match=message):
        open_run(folder)
    transfer.pack(folder, packed := io.BytesIO())
    with pytest.raises(InputError, match=message):
        transfer.adopt(io.BytesIO(packed.getvalue()), folder.parent, Limits(2**24, 1000))


def test_a_round_in_the_place_of_another_is_refused(folder):
    first, second = sorted(folder.glob("cells/probe*/*/trial.json"))
    second.write_bytes(first.read_bytes())
    with pytest.raises(Damaged, match="it is round 1 of"):
        open_run(folder)


def test_one_wrong_bit_in_a_table_is_found(folder, expected):
    run, cell = open_run(folder), expected["cells"][0]["id"]
    file = folder / "cells" / cell / "round-1/queries.parquet"
    whole = file.read_bytes()
    for at in range(0, len(whole), 7):
        file.write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
        with pytest.raises(Damaged):
            run.table("queries", cell)


def test_what_that_release_did_not_give_is_worked_out(folder):
    run = open_run(folder)
    probe, replay = result_of(run).cells
    misses = with_misses(run, replay.id).filter("missed")["latencyMs"]
    assert len(misses) == round(replay.queries * (1 - replay.load.cache_hit_ratio))
    assert replay.load.miss_latency_ms.p50 == pytest.approx(misses.median(), abs=1e-3)
    assert probe.failed_by == FailedBy()


def test_the_nightly_history_opens_whole():
    [stored] = (HERE / history.FILE).read_text().splitlines()
    found = history.read(HERE)
    assert (found.unreadable, [night.model_dump_json() for night in found.nights]) == (0, [stored])
