"""The gate's verdicts on made-up figures. ci/bench/gate.py tries it on real faults."""

import json
import os
import random
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.stats import ttest_ind

from harness import COMMAND, pqdns
from made_up_runs import Figures, made_up
from pqdns.errors import InputError
from pqdns.regression import significance
from pqdns.regression.gate import judge

LOSSY = {"network": {"delay": "10ms", "loss": "5%"}}


def judged(folder, old, new, rounds=5):
    return judge(made_up(folder, old, rounds, seed=1), made_up(folder, new, rounds, seed=2))


def changes(folder, old, new, rounds=5):
    judgement = judged(folder, {"a": old}, {"a": new}, rounds)
    found = {f.measure: f.verdict for f in judgement.findings if f.verdict != "same"}
    assert judgement.passed == ("worse" not in found.values())
    return found


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({}, {}),
        ({"round_trips": 3}, {"roundTrips": "worse"}),
        ({"round_trips": 1}, {"roundTrips": "better"}),
        ({"ms": 66}, {"time": "worse"}),
        ({"extra_ms": lambda n, _: 40 * (n < 2)}, {"p95Time": "worse", "p99Time": "worse"}),
        ({"ms": 61}, {}),
        ({"ms": 50}, {"time": "better", "meanTime": "better"}),
        ({"bytes": 8150}, {}),
        ({"bytes": 8170}, {"bytes": "worse"}),
        ({"verify_ms": 1, "cpu_ms": 1.9}, {"verification": "worse", "resolverCpu": "worse"}),
        ({"failed": 1}, {"answered": "worse"}),
        ({"insecure": 1}, {"validated": "worse"}),
        ({"verified": ()}, {"verified": "worse"}),
        ({"status": "invalid"}, {"status": "worse"}),
        ({"status": "error"}, {"status": "worse"}),
        ({"status": "unsupported"}, {"status": "worse"}),
    ],
)
def test_a_change_shows_in_its_own_measure_alone(tmp_path, change, found):
    assert changes(tmp_path, Figures(), Figures(**change)) == found


def test_under_loss_failures_are_chance_but_a_missing_ad_is_not(tmp_path):
    old = Figures(keys=LOSSY, failed=1)
    assert changes(tmp_path, old, Figures(keys=LOSSY, failed=3, round_trips=3)) == {}
    assert changes(tmp_path, old, Figures(keys=LOSSY, failed=19)) == {"answered": "worse"}
    assert changes(tmp_path, old, Figures(keys=LOSSY, insecure=1)) == {"validated": "worse"}


def test_a_middlebox_is_chance_only_if_it_drops_some_of_the_time(tmp_path):
    for rate, found in [("100%", {"answered": "worse"}), ("50%", {})]:
        keys = {"middlebox": {"drop": ["tcp"], "rate": rate}}
        assert changes(tmp_path, Figures(keys=keys), Figures(keys=keys, failed=1)) == found


def test_a_slowdown_within_the_noise_is_unsure(tmp_path):
    found = changes(tmp_path, Figures(noise=0.3), Figures(noise=0.3, ms=90))
    assert found["time"] == "unsure"


def judged_changes(folder, old, new, rounds=1):
    return {m: v for m, v in changes(folder, old, new, rounds).items() if v != "skipped"}


def worse(folder, old, new, rounds=1):
    return {m for m, verdict in changes(folder, old, new, rounds).items() if verdict == "worse"}


def lossy(share, **figures):
    """A lost SYN costs a second, and another lost packet a quarter of one."""

    def extra_ms(_, chance):
        return chance.choice([250, 1000]) * (chance.random() < share) + chance.random()

    return Figures(keys=LOSSY, extra_ms=extra_ms, **figures)


def test_one_round_judges_times_and_not_cpu(tmp_path):
    untested = dict.fromkeys(["resolverCpu", "serverCpu", "verification"], "skipped")
    assert changes(tmp_path, Figures(), Figures(ms=66), 1) == untested | {"time": "worse"}
    assert changes(tmp_path, Figures(), Figures(ms=66, cpu_wait_ms=6), 1)["time"] == "unsure"
    assert changes(tmp_path, Figures(keys={}, ms=1), Figures(keys={}, ms=1.9), 1) == untested


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_loss_that_leaves_the_median_alone_is_worse_in_the_tail(tmp_path, rounds):
    new = lossy(0.2, queries=50, cpu_wait_ms=50)
    found = worse(tmp_path, Figures(queries=50), new, rounds)
    assert {"meanTime", "p95Time"} <= found and "time" not in found


@pytest.mark.parametrize("rounds", [1, 3])
@pytest.mark.parametrize("kind", [Figures, lambda **figures: lossy(0.02, **figures)])
def test_slower_misses_are_worse_though_the_median_is_a_hit(tmp_path, rounds, kind):
    old, new = (kind(queries=1000, hits_in_ten=6, ms=ms) for ms in (40, 220))
    found = worse(tmp_path, old, new, rounds)
    assert {"missTime", "meanTime", "p95Time"} <= found and "time" not in found
    assert judged_changes(tmp_path, new, old, rounds)["missTime"] == "better"


@pytest.mark.parametrize("queries", [50, 1000])
def test_misses_are_judged_where_hits_hide_even_the_mean(tmp_path, queries):
    old, new = (Figures(queries=queries, hits_in_ten=9, ms=ms) for ms in (40, 48))
    assert worse(tmp_path, old, new) == {"missTime"}


def test_more_loss_is_worse_with_enough_queries(tmp_path):
    assert "meanTime" in worse(tmp_path, lossy(0.05, queries=600), lossy(0.4, queries=600))


@pytest.mark.parametrize(
    ("rounds", "figures"),
    [(1, {"queries": 50}), (2, {"queries": 50}), (1, {"queries": 1000, "hits_in_ten": 5})],
)
@pytest.mark.parametrize("share", [0.1, 0.5])
def test_equal_lossy_cells_are_no_worse_whatever_their_luck(tmp_path, rounds, figures, share):
    """At these shares p95, and then the median, jump between far values from run to run."""
    cell = {"a": lossy(share, **figures)}
    runs = [made_up(tmp_path, cell, rounds, seed=seed) for seed in range(8)]
    assert all(judge(old, new).passed for old, new in zip(runs, runs[1:] + runs[:1], strict=True))


def test_a_stall_or_a_full_resolver_is_not_taken_for_a_slower_replay(tmp_path):
    replay = {"queries": 1000, "hits_in_ten": 5}
    stalled = Figures(**replay, extra_ms=lambda n, _: 500 * (100 < n < 240))
    found = judged_changes(tmp_path, Figures(**replay), stalled)
    assert found["p95Time"] == "unsure" and "worse" not in found.values()
    full = (Figures(**replay, cpu_ms=4, ms=ms) for ms in (100, 300))
    assert judged_changes(tmp_path, *full)["missTime"] == "unsure"


def test_one_slow_round_of_five_is_not_a_slower_tail(tmp_path):
    counted = iter(range(100))
    once = Figures(extra_ms=lambda *_: 100 * (next(counted) < 20))
    assert changes(tmp_path, Figures(), once)["p95Time"] == "unsure"


@pytest.mark.parametrize(
    ("keys", "old", "new", "verdict"),
    [
        ({}, 0, 1, "worse"),
        ({}, 1, 0, "better"),
        (LOSSY, 1, 2, None),
        (LOSSY, 1, 12, "worse"),
        ({}, None, 9, None),
    ],
)
def test_more_fallbacks_to_tcp_are_worse(tmp_path, keys, old, new, verdict):
    cells = (Figures(keys=keys, fell_back=count) for count in (old, new))
    assert changes(tmp_path, *cells).get("fallbacks") == verdict


def test_a_missing_cell_fails_and_a_new_one_only_if_it_is_unsound(tmp_path):
    other = Figures(keys={"transport": "arrf"})
    lost = judged(tmp_path, {"a": Figures(), "b": other}, {"a": Figures()}, 2)
    assert [(f.cell, f.detail) for f in lost.findings if f.verdict == "worse"] == [
        ("b", "the cell is missing")
    ]
    assert judged(tmp_path, {"a": Figures()}, {"a": Figures(), "b": other}, 2).passed
    other.status = "invalid"
    assert not judged(tmp_path, {"a": Figures()}, {"a": Figures(), "b": other}, 2).passed


def test_a_cell_is_found_under_another_id_and_settings_that_differ_are_named(tmp_path):
    other = Figures(keys={"transport": "arrf"})
    assert judged(tmp_path, {"a": Figures(), "b": other}, {"c": other, "d": Figures()}, 2).passed
    slower = Figures(keys={"network": {"delay": "11ms"}})
    [note] = judged(tmp_path, {"a": Figures()}, {"a": slower}, 2).notes
    assert note == "Settings differ: network.delay (10ms to 11ms)."


def test_a_baseline_that_proves_nothing_is_refused(tmp_path):
    good = made_up(tmp_path, {"a": Figures()}, 1)
    with pytest.raises(InputError, match="no sound cell"):
        judge(made_up(tmp_path, {"a": Figures(status="invalid")}, 1), good)
    with pytest.raises(InputError, match="the baseline is cancelled"):
        judge(made_up(tmp_path, {"a": Figures()}, 1, state="cancelled"), good)


def test_a_run_that_stopped_early_fails(tmp_path):
    whole, cut = (made_up(tmp_path, {"a": Figures()}, 3, state=s) for s in ("done", "cancelled"))
    del cut.trials["a"][-1]
    [status, *_] = judge(whole, cut).findings
    assert (status.verdict, status.detail) == ("worse", "only 2 of 3 rounds finished")


def test_false_alarms_stay_near_one_in_a_hundred_however_many_tests():
    chance, tests = random.Random(1), 20

    def alarm():
        sides = ([chance.lognormvariate(0, 0.3) for _ in range(10)] for _ in range(2))
        return significance.estimate(*sides, tests).interval[0] > 1

    assert sum(any(alarm() for _ in range(tests)) for _ in range(200)) <= 6


def test_two_disturbed_rounds_of_ten_hide_nothing():
    steady = [60 + n / 100 for n in range(10)]
    slower = [1.1 * ms for ms in steady[:8]] + [200, 300]
    assert significance.estimate(steady, slower, 100).interval[0] > 1.09


def test_the_interval_is_scipys_for_yuens_test():
    chance = np.random.default_rng(1)
    old, new = chance.normal(0, 0.1, 10), chance.normal(0.2, 0.3, 6)
    theirs = ttest_ind(new, old, equal_var=False, trim=0.2).confidence_interval(1 - 0.02 / 4)
    ours = significance.estimate(np.exp(old), np.exp(new), 4).interval
    assert ours == pytest.approx(np.exp(theirs))


def test_the_command_writes_its_reports_and_keeps_text_as_text(tmp_path):
    reason = "<b>|x</b> & \x1b[31m"
    old = made_up(tmp_path, {"a": Figures(), "b": Figures(keys={})}, 3)
    broken = Figures(keys={}, status="invalid", reason=reason)
    new = made_up(tmp_path, {"a": Figures(ms=66), "b": broken}, 3, seed=1)
    files = "--markdown", tmp_path / "r.md", "--junit", tmp_path / "r.xml"
    done = pqdns("regress", old.manifest.id, new.folder, "--runs", tmp_path, *files, status=1)
    assert "WORSE" in done.stdout and "\x1b" not in done.stdout
    markdown = (tmp_path / "r.md").read_text()
    assert "| a | median ms | worse |" in markdown and r"\<b\>\|x" in markdown
    suites = ElementTree.parse(tmp_path / "r.xml").getroot()
    failed = [case for case in suites.iter("testcase") if case.find("failure") is not None]
    assert [(case.get("classname"), case.get("name")) for case in failed] == [
        ("a", "time"),
        ("b", "status"),
    ]
    assert (suites.get("failures"), suites.get("tests")) == ("2", "13")
    assert json.loads(pqdns("regress", old.folder, old.folder, "--json").stdout)["passed"]


def test_no_failure_of_the_command_reads_as_worse(tmp_path):
    run = made_up(tmp_path, {"a": Figures()}, 1).folder
    done = pqdns("regress", run, run, "--junit", "/dev/full", "--json", status=2)
    assert "No space left" in json.loads(done.stdout)["error"]
    reader, closed = os.pipe()
    os.close(reader)
    for output in closed, os.open("/dev/full", os.O_WRONLY):
        argv = [*COMMAND, "regress", run, run]
        done = subprocess.run(argv, stdout=output, stderr=subprocess.PIPE, text=True)
        os.close(output)
        assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    # Damage that no check foresees.
    manifest = json.loads((run / "manifest.json").read_text())
    del manifest["cells"][0]["resolved"]["middlebox"]
    (run / "manifest.json").write_text(json.dumps(manifest))
    assert "middlebox" in pqdns("regress", run, run, status=2).stderr
