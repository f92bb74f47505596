"""One small run, and everything that reads it."""

import csv
import io
import json
import shutil
import xml.etree.ElementTree as ET
from pathlib import Path

import polars as pl
import pytest

from harness import pqdns, run, zone_file
from pqdns.runs.tables import TABLES

NAME = "=1+1 <script>$x$ & 50%_|"
LABEL = "@<b>$far$</b>"


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    return run(
        tmp_path_factory.mktemp("a folder with spaces"),
        name=NAME,
        rounds=2,
        capture=True,
        zones={"answers": "full"},
        workload={"queries": 10},
        matrix={
            "algorithm": ["ecdsa-p256", "ML-DSA-44"],
            "transport": ["tcp-reuse", "tcp-fresh", "udp"],
            "link": {LABEL: {"network.delay": "10ms", "network.sld.bandwidth": "1MB/s"}},
        },
        published={"source": "<i>them</i>", "figures": [{"cell": {}, "roundTrips": 1}]},
    )


def test_every_answer_is_validated_in_the_right_round_trips(outcome):
    assert outcome.result["state"] == "done"
    for cell in outcome.cells:
        counts = [cell[key] for key in ("status", "queries", "answered", "validated", "failed")]
        assert counts == ["ok", 20, 20, 20, 0]
        assert cell["verified"] == [cell["settings"]["algorithm"].lower()]
    upstream = [(c["upstream"]["roundTrips"], c["upstream"]["tcpShare"]) for c in outcome.cells]
    assert upstream == [(1, 0), (1, 0), (1, 0), (2, 1), (3, 1), (1, 0)]
    assert [c["published"]["difference"]["roundTrips"] for c in outcome.cells] == [0, 0, 0, 1, 2, 0]


def test_no_answer_comes_sooner_than_its_links_allow(outcome):
    for cell in outcome.cells:
        queries = outcome.table("queries", cell)
        assert (queries["latencyMs"] >= 20 * (1 + queries["roundTrips"])).all()
        latency = cell["latencyMs"]
        assert (
            latency["ci95"][0]
            <= latency["p50"]
            == pytest.approx(queries["latencyMs"].median(), abs=1e-3)
        )
        assert latency["p95"] is not None
        assert latency["p99"] is None


def test_bytes_are_those_on_the_wire(outcome):
    cell = outcome.cell(algorithm="ML-DSA-44", transport="udp")
    assert cell["answerBytes"] > 3 * 2420
    query, cookie, fragments = 20 + 8 + 48, 28, 6
    # A retry on a stalled machine would add to the mean, but not to the least.
    first = outcome.table("queries", cell).sort("upstreamBytes").row(0, named=True)
    assert first["upstreamPackets"] == 1 + fragments
    assert first["upstreamBytes"] == query + cell["answerBytes"] + 2 * cookie + 8 + 20 * fragments


def test_tcp_fresh_connects_for_each_query_and_tcp_reuse_never(outcome):
    for transport, connections in [("tcp-fresh", 20), ("tcp-reuse", 0)]:
        cell = outcome.cell(algorithm="ML-DSA-44", transport=transport)
        assert outcome.table("packets", cell)["tcpFlags"].to_list().count("S") == connections
        exchanges = outcome.table("exchanges", cell)
        assert exchanges.select("server", "protocol", "truncated").unique().rows() == [
            ("sld", "udp+tcp", True)
        ]
        assert (exchanges["endMs"] - exchanges["startMs"] >= 40).all()


def test_rounds_are_interleaved(outcome):
    spans = [
        outcome.table("queries", cell).group_by("round").agg("startNs") for cell in outcome.cells
    ]
    starts = {
        n: [t for span in spans for r, ts in span.rows() if r == n for t in ts] for n in (1, 2)
    }
    assert max(starts[1]) < min(starts[2])


def test_the_folder_says_how_it_was_measured(outcome):
    manifest = json.loads((outcome.run.folder / "manifest.json").read_text())
    assert manifest["formatVersion"] == 1
    assert "liboqs" in manifest["environment"]["software"]["signer"]
    cell = manifest["cells"][-1]
    assert cell["algorithmNumbers"] == {"ml-dsa-44": 18}
    assert cell["configuredLinks"]["sld"]["bytesPerSecondIn"] == 10**6
    assert cell["measuredLinks"]["2"]["sld"]["delayMs"] >= 9.9
    folder = outcome.run.folder / "cells" / cell["id"] / "round-1"
    kept = {str(file.relative_to(folder)) for file in folder.rglob("*")}
    assert {"capture.pcap", "sld/knot.conf", "sld/knotd.log", "resolver/kresd.conf"} <= kept
    assert not any("scratch" in name for name in kept)
    programs = set(outcome.table("resources", cell).select("node", "program").rows())
    assert {("resolver", "kresd"), ("sld", "knotd"), ("sld", "sidecar")} <= programs
    assert outcome.trial(cell).validations["ml-dsa-44"].nanoseconds > 0


def test_show_agrees_with_run_by_id_or_folder_wherever_it_is(outcome, tmp_path):
    result, runs = outcome.result, outcome.run.folder.parent
    for reference in (result["id"], "latest", result["path"]):
        assert json.loads(pqdns("show", reference, "--runs", runs, "--json").stdout) == result
    moved = shutil.copytree(result["path"], tmp_path / "archived")
    assert json.loads(pqdns("show", moved, "--json").stdout)["cells"] == result["cells"]
    table = pqdns("show", moved, env={"COLUMNS": "40"}).stdout
    assert NAME in table
    assert table.count("20/20") == 6
    assert result["id"] in pqdns("show", "absent", "--runs", runs, status=2).stderr


def test_compare_gives_each_change_with_its_interval(outcome):
    path, base = outcome.result["path"], outcome.cells[0]
    changes = json.loads(pqdns("compare", path, "--json").stdout)["changes"]
    assert len(changes) == 5
    for change, cell in zip(changes, outcome.cells[1:], strict=True):
        gap = cell["latencyMs"]["p50"] - base["latencyMs"]["p50"]
        assert change["ci95"][0] <= change["differenceMs"] == pytest.approx(gap, abs=1e-3)
    assert changes[-1]["settings"]["transport"] == ["tcp-reuse", "udp"]
    same = json.loads(pqdns("compare", path, path, "--json").stdout)["changes"]
    assert [change["differenceMs"] for change in same] == [0] * 6
    assert "failed" in pqdns("compare", path, path).stdout


def test_compare_says_when_a_zone_file_was_edited_between_runs(tmp_path):
    paths = []
    for address in ("192.0.2.1", "192.0.2.2"):
        zones = {"sld": {"file": zone_file(tmp_path, "a.example.", "@ NS ns", f"@ A {address}")}}
        paths.append(run(tmp_path, zones=zones, workload={"queries": 1}).result["path"])
    [change] = json.loads(pqdns("compare", *paths, "--json").stdout)["changes"]
    assert list(change["settings"]) == ["zones.sld.content"]


def export(outcome, *options):
    return pqdns("export", outcome.result["path"], *options).stdout


def test_csv_has_the_figures_and_no_formula(outcome):
    rows = list(csv.DictReader(io.StringIO(export(outcome, "--format", "csv"))))
    assert [float(row["p50Ms"]) for row in rows] == [c["latencyMs"]["p50"] for c in outcome.cells]
    assert {(row["link"], row["p99Ms"]) for row in rows} == {("'" + LABEL, "")}
    queries = list(csv.DictReader(io.StringIO(export(outcome, "--rows", "queries"))))
    assert len(queries) == 120
    assert TABLES["queries"].keys() <= queries[0].keys()


def test_users_text_stays_text_in_documents(outcome):
    assert r"\<script\>\$x\$ \& 50%\_\|" in export(outcome, "--format", "markdown")
    latex = export(outcome, "--format", "latex")
    assert r"\textless{}script\textgreater{}\$x\$ \& 50\%\_\textbar{}" in latex
    page = export(outcome, "--format", "html")
    assert "&lt;script&gt;" in page
    assert not any(markup in page for markup in ("<script", "<b>", "<i>", "http"))


@pytest.mark.parametrize("kind", ["bars", "cdf"])
def test_a_plot_is_svg_with_the_users_text_as_text(outcome, kind):
    texts = "".join(ET.fromstring(export(outcome, "--format", "svg", "--plot", kind)).itertext())
    assert all(text in texts for text in (NAME, LABEL, "tcp-fresh"))
    assert (outcome.run.folder / "plot.svg").exists()


@pytest.mark.parametrize(
    ("pattern", "damage", "message"),
    [
        ("manifest.json", lambda f: f.write_text("{"), "damaged"),
        ("manifest.json", lambda f: f.write_text('{"formatVersion": 9}'), "newer pqdns"),
        ("cells/*/round-2/trial.json", Path.unlink, "damaged"),
        ("cells/*/round-1/packets.parquet", Path.unlink, "damaged"),
        (
            "cells/*/round-1/queries.parquet",
            lambda f: pl.read_parquet(f).cast(pl.String).write_parquet(f),
            "damaged",
        ),
        (
            "cells/*/round-1/queries.parquet",
            lambda f: f.write_bytes(f.read_bytes()[:99]),
            "damaged",
        ),
    ],
)
def test_a_damaged_run_is_refused_and_not_shown_smaller(
    outcome, tmp_path, pattern, damage, message
):
    copy = shutil.copytree(outcome.result["path"], tmp_path / "copy")
    damage(next(copy.glob(pattern)))
    assert message in pqdns("show", copy, status=2).stderr


def test_other_batches_run_during_a_slow_cells_queries_but_not_during_each_others(tmp_path):
    slow = {"network.sld.delay": "70ms", "transport": "arrf-sequential", "maxUdpSize": 512}
    cases = {"slow": slow, "one": {}, "two": {"seed": 2}}
    keys = {"algorithm": "ml-dsa-44", "zones": {"answers": "full"}, "workload": {"queries": 2}}
    outcome = run(tmp_path, **keys, matrix={"case": cases})
    assert [(cell["status"], cell["validated"]) for cell in outcome.cells] == [("ok", 2)] * 3
    slow, *quick = (outcome.cell(case=case) for case in cases)
    assert outcome.trial(slow).side_by_side == 2
    first = min(quick, key=lambda cell: outcome.table("queries", cell)["startNs"].min())
    assert outcome.trial(first).side_by_side == 2
    one, two = sorted(outcome.table("queries", cell)["startNs"].to_list() for cell in quick)
    assert max(one) < min(two)
