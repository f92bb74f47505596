"""Where one line overtakes another."""

import math
from types import SimpleNamespace

import pytest

from made_up_runs import Figures, made_up
from pqdns.analysis.result import result_of
from pqdns.analysis.sweeps import numeric_axes, sweeps
from pqdns.report import run_tables

LOSSES = ["10%", "0%", "2%"]


def swept(folder, arrf, rounds=3, noise=0.002, **last):
    """TCP takes 60 ms throughout. `last` changes ARRF's cell at 10%."""
    cells = {}
    for n, (loss, ms) in enumerate(zip(LOSSES, arrf, strict=True)):
        for transport, own in [("tcp", {"ms": 60}), ("arrf", {"ms": ms} | ({} if n else last))]:
            settings = {"network.loss": loss, "transport": transport}
            cells[f"{transport}-{n}"] = Figures(settings=settings, noise=noise, **own)
    run = made_up(folder, cells, rounds)
    [sweep] = sweeps(result_of(run))
    [panel] = sweep.panels
    assert (sweep.axis, sweep.unit, sweep.series) == ("network.loss", "%", "transport")
    assert [point.x for point in panel.lines[0].points] == [0, 2, 10]
    return {crossover.measure: crossover for crossover in panel.crossovers}


def test_a_crossover_lies_where_the_straight_lines_meet(tmp_path):
    found = swept(tmp_path, [90, 40, 50])
    assert list(found) == ["p50", "mean", "p95"]
    for crossover in found.values():
        assert (crossover.overtaker, crossover.overtaken) == ("tcp", "arrf")
        assert crossover.between == (2, 10)
        assert (crossover.x, crossover.ms) == pytest.approx((4, 60), rel=0.02)
        assert (crossover.significant, crossover.with_failures) == (True, False)


def test_lines_that_only_touch_do_not_cross(tmp_path):
    assert swept(tmp_path, [50, 40, 60], noise=0) == {}


def test_noise_and_single_rounds_are_not_called_significant(tmp_path):
    assert swept(tmp_path, [300, 20, 20], noise=0.6)["p50"].significant is False
    assert swept(tmp_path, [90, 40, 50], rounds=1)["p50"].significant is None


def test_failures_are_flagged_and_an_invalid_cell_crosses_nothing(tmp_path):
    assert swept(tmp_path, [90, 40, 50], failed=5)["p50"].with_failures
    assert swept(tmp_path, [90, 40, 50], status="invalid") == {}


def along(folder, axis, values, arrf, **more):
    cells = {
        f"{transport}-{n}": Figures(settings={axis: value, "transport": transport}, ms=ms, **more)
        for n, (value, own) in enumerate(zip(values, arrf, strict=True))
        for transport, ms in [("tcp", 60), ("arrf", own)]
    }
    return result_of(made_up(folder, cells, rounds=3))


def test_rounds_too_short_for_a_p95_are_not_called_one_round(tmp_path):
    [sweep] = sweeps(along(tmp_path, "network.loss", ["0%", "4%"], [40, 80], queries=10))
    said = {found.measure: found.evidence for found in sweep.panels[0].crossovers}
    assert said["p50"] == "beyond the 95% intervals on both sides"
    assert said["p95"] == "unknown: an interval needs 20 answers in each of two rounds"


def test_unlimited_ends_a_sweep_and_no_crossing_is_interpolated_on_the_way_to_it(tmp_path):
    result = along(tmp_path, "sidecar.window", ["unlimited", 1, 4], [80, 90, 30], noise=0)
    [sweep] = sweeps(result)
    assert [point.x for point in sweep.panels[0].lines[0].points] == [1, 4, sweep.unlimited_at]
    found = [(c.between, c.x, c.ms) for c in sweep.panels[0].crossovers if c.measure == "p50"]
    assert found == [((1, 4), 2.5, 60), ((4, sweep.unlimited_at), None, None)]
    assert run_tables.crossovers(result).rows[:2] == [
        ["sidecar.window", "median", "arrf", "tcp", "1 and 4", "2.5"],
        ["sidecar.window", "median", "tcp", "arrf", "4 and unlimited", "-"],
    ]


@pytest.mark.parametrize(
    ("values", "unit", "sizes"),
    [
        (["128kB/s", "unlimited"], "kB/s", [128, math.inf]),
        (["5ms", "1s", "unlimited"], "ms", [5, 1000, math.inf]),
        (["none", "30/m", "10/s"], "a second", [0, 0.5, 10]),
        (["4MB", "1GB"], "MB", [4, 1024]),
        (["default", "4MB"], None, None),
        (["inf", "1"], None, None),
        (["unlimited", "Unlimited"], None, None),
    ],
)
def test_which_axes_are_numbers(values, unit, sizes):
    found = numeric_axes([SimpleNamespace(settings={"a": value}) for value in values])
    assert [(a.unit, [a.sizes[v] for v in values]) for a in found] == [(unit, sizes)] * bool(unit)
