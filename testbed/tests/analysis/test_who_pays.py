"""Misses by server, failures by reason, and the mark of a modelled network."""

import csv
import io

import polars as pl
import pytest

from made_up_runs import Figures, made_up
from pqdns.analysis.by_server import by_server
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.regression.gate import judge
from pqdns.report import exports, run_tables
from pqdns.runs.reader import open_run
from pqdns.runs.records import Failures, TrafficFacts
from pqdns.runs.tables import EXCHANGES, QUERIES, SERVERS
from pqdns.runs.writer import RunWriter
from pqdns.scenario.units import MILLISECOND
from pqdns.telemetry.series import cell_labels

NO_TCP = "a server's path refuses TCP"


@pytest.fixture
def run(tmp_path):
    """A popular, near server with 30 misses, and a rare, far one with 6, of which one fails."""
    run = made_up(tmp_path, {"a": Figures(hits_in_ten=0)}, rounds=1)
    asked = [("sld", 10.0)] * 30 + [("sld2", 300.0)] * 5 + [("sld2", None), (None, 0.1)]
    queries = [
        {"query": n, "server": server, "latencyMs": ms, "missed": server is not None}
        | dict.fromkeys(("answered", "validated"), ms is not None)
        for n, (server, ms) in enumerate(asked)
    ]
    exchanges = [{"server": "sld", "keptConnection": n > 0} for n in range(4)]
    exchanges.append({"server": "sld2", "keptConnection": False})
    servers = [
        {"name": name, "queries": count, "delayNs": ms * MILLISECOND}
        for name, count, ms in [("sld", 1000, 2), ("sld2", 9, 50), ("sld3", 9, 50)]
    ]
    [trial], store = run.trials["a"], RunWriter(run.folder, run.manifest)
    trial.failures = [Failures(cause="scenario", reason=NO_TCP, count=1)]
    rows = {
        "queries": pl.DataFrame(queries, QUERIES),
        "exchanges": pl.DataFrame(exchanges, EXCHANGES),
    }
    store.save_trial(trial, rows)
    store.save_servers("a", pl.DataFrame(servers, SERVERS))
    return open_run(run.folder)


def test_misses_fall_into_their_servers_bands(run):
    found = by_server(run, "a")
    rare, popular = (list(dict(band).values()) for band in found.popularity)
    assert rare == [3, 10, 1, 6, 0.1667, 300, None, 0]
    assert popular == [1000, 10_000, 1, 30, 0, 10, 10, 0.75]
    assert [(band.low, band.high, band.p50_ms) for band in found.distance] == [
        (0, 10, 10),
        (100, 200, 300),
    ]


def test_too_few_misses_give_no_share_of_failures(run, monkeypatch):
    monkeypatch.setattr("pqdns.analysis.by_server.MIN_ANSWERS", 7)
    assert [band.failed_share for band in by_server(run, "a").popularity] == [None, 0]


def test_the_plot_and_a_table_name_each_reason(run):
    assert "refuses TCP" in "".join(exports.export(run, "svg", kind="who-pays"))
    assert run_tables.failure_reasons(result_of(run)).rows == [["a", NO_TCP, "1"]]


def test_the_probe_has_no_bands(tmp_path):
    run = made_up(tmp_path, {"a": Figures()}, rounds=1)
    assert by_server(run, "a") is None
    with pytest.raises(InputError, match="kind: replay"):
        exports.export(run, "svg", kind="who-pays")


@pytest.mark.parametrize(
    ("servers", "profile", "parts"),
    [("auto", "internet", ["hosting", "paths"]), (8, "internet", ["paths"]), (8, "own.csv", [])],
)
def test_a_modelled_network_is_marked_wherever_it_shows(run, servers, profile, parts):
    cell, counts = run.cell("a"), dict.fromkeys(("queries", "tlds", "domains", "signed_domains"), 1)
    cell.traffic = TrafficFacts(source="builtin:zipf", digest="0", input=None, **counts)
    cell.resolved["zones"]["servers"], cell.resolved["network"]["profile"] = servers, profile
    assert result_of(run).cells[0].modelled_network == parts
    [row] = csv.DictReader(io.StringIO("".join(exports.export(run, "csv"))))
    assert row["modelled"].split() == parts
    views = [str([table.rows, table.notes]) for table in run_tables.of_run(result_of(run))]
    views += [*exports.export(run, "svg", kind="bars"), str(judge(run, run).notes)]
    views.append(dict(cell_labels("run", cell))["network"])
    assert ["modelled" in view for view in views] == [bool(parts)] * 6
