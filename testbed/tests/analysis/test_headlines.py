"""The figures that a result leads with, and what stands beside them, in every view."""

import csv
import io

import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from made_up_runs import HIT_MS, Figures, made_up
from pqdns.analysis import query_rows
from pqdns.analysis.comparison import compare
from pqdns.analysis.misses import missed
from pqdns.analysis.result import result_of
from pqdns.report import comparison, digits, exports, run_tables, spreadsheet, tables
from pqdns_api.exposition import Exposition

REPLAY = {"queries": 200, "hits_in_ten": 6, "noise": 0}


def row_of(table, number=0):
    return dict(zip(table.headers, table.rows[number], strict=True))


def exported(run, *how):
    return "".join(exports.export(run, *how))


def last_csv_row(text):
    return list(csv.DictReader(io.StringIO(text)))[-1]


def metric(folder, name, label):
    families = text_string_to_metric_families(Exposition(folder).render().decode())
    [found] = [family for family in families if family.name == f"pqdns_cell_{name}"]
    return {sample.labels[label]: sample.value for sample in found.samples}


def test_a_miss_asked_a_server_or_waited_for_another_that_did():
    # The client is 10 ms from the resolver. Query 0's exchange ends at 50 ms.
    rows = [
        ("a.", "A", 0, 60.0, 1, True),
        ("a.", "A", 30, 30.0, 0, True),
        ("a.", "A", 45, 20.2, 0, False),
        ("a.", "AAAA", 39, 22.0, 0, False),
        ("b.", "A", 39, 22.0, 0, False),
        ("a.", "A", 5, 20.2, 0, False),
    ]
    columns = ["name", "qtype", "startNs", "latencyMs", "exchanges", "missed"]
    queries = pl.DataFrame(rows, schema=columns, orient="row").with_row_index("query")
    queries = queries.with_columns(pl.col("startNs") * 10**6 + 18 * 10**17)
    exchanges = pl.DataFrame(
        {"query": pl.Series([0, None], dtype=pl.UInt32), "endMs": [50.0, None]}
    )
    assert missed(queries.drop("missed"), exchanges, 10).to_list() == queries["missed"].to_list()


def test_the_cache_hides_no_cost_in_any_view(tmp_path):
    cells = {
        f"c{ms}": Figures(ms=ms, settings={"network.delay": f"{ms}ms"}, **REPLAY)
        for ms in (80, 200)
    }
    run = made_up(tmp_path, cells, rounds=2)
    compared = compare([run])
    [change], slow = compared.changes, compared.runs[0].cells[1]
    assert (slow.latency_ms.p50, change.ratio) == (HIT_MS, 1)
    assert dict(slow.load.miss_latency_ms) == dict.fromkeys(["mean", "p50", "p95", "p99"], 200) | {
        "ci95": (200, 200)
    }
    assert dict(change.times["missP50"]) == {"difference_ms": 120, "ci95": (120, 120), "ratio": 2.5}

    lead = {"cache hits": "60%", "median miss ms": "200.0", "mean of all": "92.0"}
    lead |= {"p95 of all": "200.0", "p99 of all": "200.0"}
    against = {"change ms": "+120.0", "ratio": "2.50", "mean ratio": "2.09", "p99 ratio": "2.50"}
    results, changes = tables.results(compared.runs[0]), comparison.table(compared)
    assert lead.items() <= row_of(results, 1).items()
    assert (lead | against).items() <= row_of(changes, 1).items()
    assert f"{HIT_MS}" not in results.rows[1] + changes.rows[1]
    row = last_csv_row(spreadsheet.of_comparison(compared))
    assert (row["missP50Ms"], row["missP50Ratio"], row["ratio"]) == ("200.0", "2.5", "1.0")
    assert "all queries: 60% hits, mean 92.0, p95 200.0" in exported(run, "svg", "cells", "bars")
    assert "60% hits, median miss 200.0 ms, mean 92.0 ms" in exported(run, "svg")
    assert "median of cache misses, ms" in exported(run, "svg", "cells", "sweep")
    assert metric(tmp_path, "cache_hit_ratio", "cell")["c200"] == 0.6
    assert metric(tmp_path, "miss_resolution_seconds", "cell")["c200"] == 0.2
    queries = run.table("queries", "c200")
    number, query = query_rows.pick(queries, "miss")
    assert queries.filter(round=number, query=query)["latencyMs"].item() == 200


@pytest.mark.parametrize("axis", ["transport", "case"])
def test_fallbacks_stand_beside_the_transports_name(tmp_path, axis):
    run = made_up(tmp_path, {"a": Figures(fell_back=20, settings={axis: "arrf"})}, rounds=2)
    run.trials["a"][0].fallbacks.exchanges = 60
    said = "arrf (50% fell back)" if axis == "transport" else "| 50% fell back"
    assert said in exported(run, "markdown")
    assert said in exports.of_comparison(compare([run]), "markdown")
    assert "arrf (50% fell back)" in exported(run, "svg", "cells", "cdf")
    assert "50% fell back" in exported(run, "svg")
    for rows in ("cells", "queries"):
        assert last_csv_row(exported(run, "csv", rows))["fallbackShare"] == "0.5"
    assert metric(tmp_path, "fallback_ratio", "cell") == {"a": 1}


def test_a_share_of_fallbacks_that_is_none_or_unknown_is_not_shown(tmp_path):
    run = made_up(tmp_path, {"none": Figures(fell_back=0), "unknown": Figures()}, rounds=1)
    assert [cell.upstream.fallback_share for cell in result_of(run).cells] == [0, None]
    assert "fell back" not in exported(run, "markdown") + exported(run, "svg")


@pytest.mark.parametrize("status", ["ok", "invalid"])
def test_failures_by_cause_add_up_and_are_named(tmp_path, status):
    causes = {"overload": 5, "scenario": 2}
    figures = Figures(failed=7, failed_by=causes, drops={"resolver": 9, "sld": 0}, status=status)
    run = made_up(tmp_path, {"a": figures}, rounds=2)
    result = result_of(run)
    [cell] = result.cells
    assert cell.answered + sum(dict(cell.failed_by).values()) == cell.queries
    assert cell.drops == {"resolver": 9}
    named = {"failed": "7", "failed by the scenario": "2", "failed by overload": "5"}
    named["packets dropped by overloaded resolver"] = "9"
    for table in tables.results(result), comparison.table(compare([run])):
        assert named.items() <= row_of(table).items() and "failed unexplained" not in table.headers
    row = last_csv_row(exported(run, "csv"))
    assert (row["failedByOverload"], row["overloadDrops"]) == ("5", "9")
    assert metric(tmp_path, "failed_queries", "cause") == causes | {"testbed": 0, "unexplained": 0}
    assert metric(tmp_path, "overload_dropped_packets", "node") == {"resolver": 9}
    assert ("2 by the scenario, 5 by overload" in exported(run, "svg")) == (status == "ok")


def test_failures_stored_without_their_causes_get_none(tmp_path):
    [cell] = result_of(made_up(tmp_path, {"a": Figures(failed=1)}, rounds=1)).cells
    assert cell.failed_by is None


@pytest.mark.parametrize(
    ("value", "interval", "text"),
    [
        (1.392, None, "about 1"),
        (0.962, None, "about 1"),
        (0.0341, None, "about 0.03"),
        (23.4, None, "about 20"),
        (1.392, (0.97, 1.814), "1.4 (0.9 to 1.9)"),
        (1.392, (1.36, 1.424), "1.39 (1.36 to 1.43)"),
        (0.42, (0, 3.1), "0.4 (0.0 to 3.1)"),
        (5.0, (5.0, 5.0), "5.00 (5.00 to 5.00)"),
    ],
)
def test_an_estimate_has_the_digits_that_its_interval_leaves(value, interval, text):
    assert digits.estimate(value, interval) == text


def test_cpu_has_an_interval_across_rounds(tmp_path):
    run = made_up(tmp_path, {"a": Figures(**REPLAY)}, rounds=3)
    for trial, ms in zip(run.trials["a"], (1.0, 1.2, 1.4), strict=True):
        trial.usage["resolver"].cpu_ns = round(ms * 200 * 1e6)
    result = result_of(run)
    half = 4.3027 * 0.2 / 3**0.5
    interval = result.cells[0].cpu_ms_per_query_ci95["resolver"]
    assert interval == pytest.approx((1.2 - half, 1.2 + half), abs=1e-3)
    assert row_of(run_tables.load(result))["resolver CPU ms/query"] == "1.2 (0.7 to 1.7)"
