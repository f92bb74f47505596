"""Which cell each is set against, and what is said to differ."""

from made_up_runs import Figures, made_up
from pqdns.analysis.comparison import compare
from pqdns.report import comparison

ALGORITHMS = ["ecdsa-p256", "ml-dsa-44"]


def matrix(folder, transports, rounds=1, algorithms=ALGORITHMS):
    cells = {
        f"{algorithm}-{transport}": Figures(settings=own, keys=own)
        for algorithm in algorithms
        for transport in transports
        for own in [{"algorithm": algorithm, "transport": transport}]
    }
    return made_up(folder, cells, rounds)


def pairs(*runs):
    return {change.cell: change.baseline_cell for change in compare(list(runs)).changes}


def test_runs_that_differ_in_an_axis_are_paired_by_the_others(tmp_path):
    fresh, arrf = matrix(tmp_path, ["tcp-fresh"]), matrix(tmp_path, ["arrf"], rounds=2)
    wanted = {f"{name}-arrf": f"{name}-tcp-fresh" for name in ALGORITHMS}
    assert pairs(fresh, arrf) == wanted
    assert pairs(matrix(tmp_path, ["tcp-fresh", "udp"]), arrf) == wanted
    compared = compare([fresh, arrf])
    assert compared.changes[0].settings == {"transport": ("tcp-fresh", "arrf")}
    assert compared.setup == {"rounds": [1, 2]}
    table = comparison.table(compared)
    assert [row[1] for row in table.rows] == ["tcp-fresh", "arrf"] * 2
    assert "The runs differ in rounds: 1; 2" in table.notes


def test_a_value_that_one_run_adds_to_an_axis_has_no_counterpart(tmp_path):
    more = matrix(tmp_path, ["arrf"], algorithms=["ml-dsa-44", "ed25519"])
    assert pairs(matrix(tmp_path, ["udp"]), more) == {"ml-dsa-44-arrf": "ml-dsa-44-udp"}


def test_runs_with_nothing_in_common_are_not_paired(tmp_path):
    other = made_up(tmp_path, {"a": Figures(keys={"algorithm": "ed25519"})}, rounds=1)
    assert pairs(matrix(tmp_path, ["udp"]), other) == {}


def test_the_usual_baseline_has_a_time(tmp_path):
    cells = {"blocked": Figures(failed=20), "a": Figures(), "b": Figures()}
    assert pairs(made_up(tmp_path, cells, rounds=1)) == {"blocked": "a", "b": "a"}
