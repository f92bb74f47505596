"""Every view of a run puts each figure under its own heading, and its caveats beside it."""

import csv
import io

import polars as pl
import pytest

from harness import pqdns
from made_up_runs import QUERIES, Figures, made_up
from pqdns.analysis.comparison import compare
from pqdns.analysis.distribution import distribution
from pqdns.analysis.load import Load, Ramp
from pqdns.analysis.result import result_of
from pqdns.regression.gate import judge
from pqdns.report import comparison, run_tables, spreadsheet, tables
from pqdns.report.plots import plot
from pqdns.runs import layout
from pqdns.runs.records import PublishedFigures, Replay, ResolverTotals, TrafficFacts
from pqdns.runs.tables import LATENCIES, TIMELINE
from pqdns.runs.tables import QUERIES as QUERY_COLUMNS
from pqdns.runs.writer import RunWriter
from pqdns.studies.capacity.replays import setup


def rows_of(text):
    header, *rows = csv.reader(io.StringIO(text))
    return [dict(zip(header, row, strict=True)) for row in rows]


def said(table, row=0):
    """A row with the footnotes that it points to."""
    marks = table.rows[row][-1].split()
    return " ".join([*table.rows[row], *(n for n in table.notes if n.split()[0] in marks)])


def traffic(digest):
    counts = dict.fromkeys(("queries", "tlds", "domains", "signed_domains"), 1)
    return TrafficFacts(source="dns.pcap", digest=digest, input=f"inputs/{digest}", **counts)


def test_a_comparisons_csv_has_each_figure_under_its_own_heading(tmp_path):
    run = made_up(tmp_path, {"a": Figures(ms=10, noise=0), "b": Figures(ms=30, noise=0)})
    run.cell("b").modelled = ["hawk-512"]
    _, row = rows_of(spreadsheet.of_comparison(compare([run])))
    wanted = {"modelled": "hawk-512", "baselineCell": "a", "differenceMs": "20.0", "ratio": "3.0"}
    assert wanted.items() <= row.items()
    assert (row["queries"], row["failed"], row["p50Ms"]) == ("100", "0", "30.0")


def test_each_table_of_a_run_has_a_cells_caveats(tmp_path):
    run = made_up(tmp_path, {"a": Figures(failed=7), "b": Figures()}, rounds=3, state="cancelled")
    run.cell("a").modelled = ["hawk-512"]
    run.cell("a").published = PublishedFigures(source="a paper", mean_ms=50)
    run.trials["a"].pop()
    result = result_of(run)
    result.cells[0].load = Load(ramp=Ramp(highest_rate=800, saturated=False, steps=[]))
    results, load, published = run_tables.of_run(result)
    for table in (results, load, published, comparison.table(compare([run]))):
        assert "modelled" in said(table) and "only 2 of 3 rounds" in said(table), table.title
    assert "7 of 40 failed" in said(load) and "7 of 40 failed" in said(published)
    row, _ = rows_of(spreadsheet.of_cells(result))
    assert (row["highestRate"], row["saturated"]) == ("800.0", "False")
    assert "only 2 of 3 rounds" in row["notes"]


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (0.004, "<1%"), (0.5, "50%"), (0.996, ">99%"), (1, "100%")]
)
def test_only_none_is_0_percent_and_only_all_is_100(tmp_path, share, shown):
    result = result_of(made_up(tmp_path, {"a": Figures()}, rounds=1))
    result.cells[0].upstream.tcp_share = share
    table = tables.results(result)
    assert table.rows[0][table.headers.index("upstream exchanges over TCP")] == shown


@pytest.mark.parametrize("axis", ["algorithm", "Algorithm"])
def test_a_cell_named_for_an_algorithm_that_its_sld_lacks_says_so(tmp_path, axis):
    run = made_up(tmp_path, {"a": Figures(settings={axis: "falcon-512"})}, rounds=1)
    assert "the sld is signed with ml-dsa-44" in result_of(run).cells[0].notes


@pytest.mark.parametrize(("node", "noted"), [("resolver", True), ("sld", False)])
def test_a_full_sidecar_is_not_taken_for_a_failing_transport(tmp_path, node, noted):
    run = made_up(tmp_path, {"a": Figures()}, rounds=1)
    run.trials["a"][0].sidecars = {node: {"evictions": 3}}
    assert any("was full 3 times" in note for note in result_of(run).cells[0].notes) == noted


def test_an_input_is_known_by_its_content_and_not_its_name(tmp_path):
    runs = [made_up(tmp_path, {"a": Figures()}, rounds=1) for _ in "12"]
    for run, digest in zip(runs, "12", strict=True):
        run.cell("a").traffic, run.cell("a").plugin_sha256 = traffic(digest), digest
        run.cell("a").resolved["plugin"] = {"library": "mine.so"}
    [change] = compare(runs).changes
    assert change.settings == {"workload.traffic.content": ("1", "2"), "plugin.content": ("1", "2")}
    assert setup(runs[0].cell("a")) != setup(runs[1].cell("a"))


def by_shotgun(tmp_path, histogram, errors=0):
    run = made_up(tmp_path, {"a": Figures(keys={"workload": {"kind": "shotgun"}})}, rounds=1)
    totals = ResolverTotals(**dict.fromkeys(ResolverTotals.model_fields, 0))
    queries = sum(count for _, count in histogram)
    counts = {"queries": queries, "answered": queries - errors, "nxdomain": 0, "repeated": False}
    run.trials["a"][0].replay = Replay(
        engine="shotgun", start_ns=0, seconds=1, resolver=totals, **counts
    )
    times = pl.DataFrame(histogram, LATENCIES, orient="row")
    empty = {
        "queries": pl.DataFrame(schema=QUERY_COLUMNS),
        "timeline": pl.DataFrame(schema=TIMELINE),
    }
    RunWriter(run.folder, run.manifest).save_trial(run.trials["a"][0], empty | {"latencies": times})
    return run


def test_shotgun_has_no_misses_and_is_judged_by_its_tail(tmp_path):
    old, new = (by_shotgun(tmp_path, [(2.0, 600), (ms, 400)]) for ms in (30.0, 130.0))
    assert result_of(new).cells[0].load.miss_latency_ms.p50 is None
    assert {"mean of all", "p95 of all"} < set(tables.results(result_of(new)).headers)
    assert "with DNS Shotgun, the mean" in plot(new, result_of(new), "bars")
    worse = {f.measure for f in judge(old, new).findings if f.verdict == "worse"}
    assert worse == {"meanTime", "p95Time", "p99Time"}


@pytest.mark.parametrize(("errors", "median"), [(0, 130), (1, 130), (60, None)])
def test_shotguns_quick_errors_do_not_pass_for_quick_answers(tmp_path, errors, median):
    run = by_shotgun(tmp_path, [(1.0, errors), (130.0, 100 - errors)], errors)
    [cell] = result_of(run).cells
    assert (cell.failed, cell.latency_ms.p50) == (errors, median)
    assert bool(distribution(run, "a").latency_ms) == bool(median)
    assert any(f"{errors} replies with an error" in note for note in cell.notes) == bool(errors)


def test_each_row_of_a_csv_has_its_cells_marks_and_no_formula(tmp_path):
    cells = {"a": Figures(settings={"name": "=1"}), "b": Figures(status="invalid", failed=1)}
    run = made_up(tmp_path, cells, rounds=2)
    odd = run.of_round("b", 2).table("queries", "b").with_columns(name=pl.lit(' -x,"y".'))
    RunWriter(run.folder, run.manifest).save_trial(run.trials["b"][1], {"queries": odd})
    text = pqdns("export", run.folder, "--rows", "queries").stdout
    header, *rows = csv.reader(io.StringIO(text))
    assert header[:7] == ["cell", "name", "cell", "status", "modelled", "protection", "round"]
    assert len(rows) == 4 * QUERIES and {len(row) for row in rows} == {len(header)}
    assert rows[0][:9] == ["a", "'=1", "", "ok", "", "all", "1", "0", "host.example."]
    assert rows[-1][:9] == ["b", "", "b", "invalid", "", "all", "2", "19", '\' -x,"y".']


def test_a_damaged_table_does_not_cost_an_earlier_export(tmp_path):
    run = made_up(tmp_path, {"a": Figures()}, rounds=2)
    layout.table_file(layout.round_folder(run.folder, "a", 2), "packets").write_text("cut")
    (output := tmp_path / "packets.csv").write_text("earlier")
    assert not pqdns("export", run.folder, "--rows", "packets", status=2).stdout
    pqdns("export", run.folder, "--rows", "packets", "-o", output, status=2)
    assert output.read_text() == "earlier"
