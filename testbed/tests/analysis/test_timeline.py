"""A steady replay plots a steady rate, however long it is."""

import polars as pl
import pytest

from made_up_runs import HIT_MS, REPLAY_RATE, Figures, made_up
from pqdns.analysis.timeline import timeline
from pqdns.runs.tables import RESOURCES, TIMELINE
from pqdns.runs.writer import RunWriter


@pytest.mark.parametrize("seconds", [0.02, 0.1, 0.5, 0.98, 1.5, 2.49, 10.5, 130.7])
def test_every_interval_has_the_whole_rate(tmp_path, seconds):
    queries = round(seconds * REPLAY_RATE)
    run = made_up(tmp_path, {"a": Figures(queries=queries, hits_in_ten=0, ms=0.01)}, rounds=1)
    # Counters are read from well before the first query until well after the last.
    samples = [(-0.3, 0), (seconds + 0.4, queries)]
    counters = [{"timeNs": int(t * 1e9), "validations": n} for t, n in samples]
    usage = [
        {"timeNs": int(t * 1e9), "node": "resolver", "program": "kresd", "cpuNs": n * 10**6}
        for t, n in samples
    ]
    stored = {
        "timeline": pl.DataFrame(counters, TIMELINE),
        "resources": pl.DataFrame(usage, RESOURCES),
    }
    stored = {name: rows.fill_null(0) for name, rows in stored.items()}
    RunWriter(run.folder, run.manifest).save_trial(run.trials["a"][0], stored)

    found = timeline(run, "a", 1)
    count, width = len(found.seconds), seconds / len(found.seconds)
    assert 4 <= count <= 120
    assert sum(found.queries_per_second) * width == pytest.approx(queries)
    # An interval may hold one query more or fewer than its share.
    for rates in found.queries_per_second, found.answers_per_second:
        assert rates == pytest.approx([REPLAY_RATE] * count, abs=1.001 / width)
    assert found.validations_per_second == pytest.approx([REPLAY_RATE] * count)
    assert found.cpu_cores["resolver"] == pytest.approx([0.2] * count)


def test_answers_that_come_after_a_short_replay_count(tmp_path):
    run = made_up(tmp_path, {"a": Figures(queries=100, hits_in_ten=0, ms=400, failed=5)}, rounds=1)
    counters = pl.DataFrame([{"timeNs": 0}], TIMELINE).fill_null(0)
    RunWriter(run.folder, run.manifest).save_trial(run.trials["a"][0], {"timeline": counters})
    assert timeline(run, "a", 1).answers_per_second == pytest.approx([160, 200, 200, 200], abs=8)


def test_each_interval_has_the_times_of_the_queries_sent_in_it(tmp_path):
    # Misses slow down by 100 ms each second, and the first second's queries all fail.
    def slower(n, _):
        return 100 * (n // REPLAY_RATE)

    figures = Figures(queries=800, hits_in_ten=6, ms=50, noise=0, extra_ms=slower, failed=200)
    run = made_up(tmp_path, {"a": figures}, rounds=1)
    counters = pl.DataFrame([{"timeNs": 0}], TIMELINE).fill_null(0)
    RunWriter(run.folder, run.manifest).save_trial(run.trials["a"][0], {"timeline": counters})
    found = timeline(run, "a", 1)
    assert found.p50_ms == [None, HIT_MS, HIT_MS, HIT_MS]
    assert found.p95_ms == found.miss_p50_ms == [None, 150, 250, 350]
