"""Where one line overtakes another."""

import pytest

from made_up_runs import Figures, made_up
from pqdns.analysis.result import result_of
from pqdns.analysis.sweeps import sweeps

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
