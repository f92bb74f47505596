"""The ranking, on made-up evidence."""

import random

import numpy as np
import pytest

from pqdns.studies.report.estimates import quantiles
from pqdns.studies.report.evidence import EVERYONE, Candidate, Estimate, Felt, Search, ServerLoad
from pqdns.studies.report.limits import MATURITIES, ReportLimits
from pqdns.studies.report.ranking import rank


def option(name, wait, deployable="draft", spread=0, firewalled=0, slower_than=(), **other):
    added = Estimate(value=wait, low=wait - spread, high=wait + spread)
    felt = Felt(
        lookups=100,
        added_median_ms=wait / 2,
        added_p95_ms=added,
        failed_percent=Estimate.exact(0),
        slower_than=list(slower_than),
    )
    facts = {
        "algorithm": name,
        "label": name,
        "mode": "whole",
        "transport": "native",
        "needs": [],
        "protection": "all",
        "signing_seconds": 1,
        "zone_mb": 1,
        "memory_mb": 1,
        "felt": {EVERYONE: felt},
        "firewalled_failed_percent": firewalled,
        "load": ServerLoad(mbit_per_second=1, connections_per_second=0, cores=Estimate.exact(1)),
    }
    return Candidate(id=name, deployable=deployable, **facts | other)


def ranking(*candidates, **limits):
    today = option("old", 0, "today", protection="none")
    search = Search(
        today="old", candidates=[today, *candidates], queries_per_second=1, seed=1, budget_seconds=1
    )
    return rank(search, ReportLimits(**limits))


def places(found):
    return [(own.rank, own.id) for own in found.options]


def test_the_more_mature_comes_first_until_it_breaks_a_limit():
    options = option("paper", 10, "research"), option("draft", 60)
    assert places(ranking(*options)) == [(1, "draft"), (2, "paper"), (3, "old")]
    tight = ranking(*options, addedMs=50)
    assert (tight.outcome, places(tight)[0]) == ("choice", (1, "paper"))
    assert tight.options[1].breaks == ["addedMs"]
    assert "If you accept an added wait of 60 ms, choose draft" in tight.would_change[-1].sentence
    assert ranking(*options, protection="none").options[0].id == "old"


def test_what_the_data_cannot_tell_apart_is_tied():
    found = ranking(option("a", 20), option("b", 22), option("c", 40, slower_than="ab"))
    assert (found.outcome, places(found)[:3]) == ("tie", [(1, "a"), (1, "b"), (2, "c")])


@pytest.mark.parametrize("wait", [95, 105])
def test_a_limit_within_an_interval_makes_a_tie_on_either_side_of_it(wait):
    found = ranking(option("draft", wait, spread=20), option("paper", 10, "research"))
    assert {own.id: own.too_close for own in found.options if own.rank == 1} == {
        "draft": ["addedMs"],
        "paper": [],
    }
    assert found.options[0].meets_limits


def test_with_none_in_the_limits_the_nearest_that_protects_leads():
    found = ranking(option("far", 900), option("near", 120, "research"))
    assert (found.outcome, found.options[0].id) == ("none-meets", "near")
    assert not any(own.meets_limits for own in found.options)
    assert found.headline.startswith("No option meets your limits.")


def test_the_share_without_tcp_is_an_assumption_that_is_named():
    options = option("tcp", 20, firewalled=100), option("udp", 20, "research")
    found = ranking(*options)
    assert [(o.id, o.failed_percent.value) for o in found.options[:2]] == [("udp", 0), ("tcp", 4)]
    assert ("every resolver can use TCP", ["tcp"]) in [
        (change.condition, change.first) for change in found.would_change
    ]
    assert ranking(*options, firewalledPercent=0.5).options[0].id == "tcp"


def test_what_is_barred_or_not_replayed_is_never_recommended():
    barred = option("hawk", 1, barred="hawk is withdrawn")
    waiting = option("late", 1, felt={}, load=None, unmeasured="there was no time for it")
    found = ranking(barred, waiting)
    assert found.outcome == "unmeasured"
    assert places(found) == [(1, "old"), (None, "late"), (None, "hawk")]
    assert not any(own.meets_limits for own in found.options)


def test_the_first_meets_the_limits_if_any_does_whatever_the_order_given():
    chance = random.Random(1)
    for _ in range(200):
        options = [
            option(
                str(n), chance.uniform(30, 200), chance.choice(MATURITIES), chance.uniform(0, 30)
            )
            for n in range(6)
        ]
        found = ranking(*options)
        assert found.options[0].meets_limits == any(own.meets_limits for own in found.options)
        assert places(ranking(*reversed(options))) == places(found)


def test_weighted_quantiles_are_numpys():
    chance = np.random.default_rng(1)
    values, weights = chance.normal(size=300), chance.exponential(size=(5, 300))
    theirs = [np.quantile(values, 0.95, weights=row, method="inverted_cdf") for row in weights]
    assert quantiles(values, weights, 0.95).tolist() == theirs
