"""Finds the highest rate at which 99% of queries are answered."""

import math
from collections.abc import Callable, Iterator, Sequence

from pqdns.analysis import usage
from pqdns.analysis.notes import BUSY_RESOLVER
from pqdns.experiment.checks import traffic_checks
from pqdns.experiment.recording import Tables
from pqdns.experiment.testbed import Testbed
from pqdns.experiment.workloads import traffic
from pqdns.experiment.workloads.traffic import Pass
from pqdns.runs.records import Check, RampStep, Trial, enough_answered
from pqdns.runs.verdicts import require
from pqdns.scenario.workload import Ramp

#: The search ends when a rate that failed is within this factor of one that passed.
RESOLUTION = 1.1
#: What a ramp counts for in a run's progress, and each of its steps.
WORK, _STEP_WORK = 1000, 100
#: The fields of a trial that a step fills in.
_MEASURED = (
    *("network", "validations", "sidecars", "cpu_wait_ms", "usage", "replay"),
    *("drops", "failed_by", "failures", "fallbacks", "changes", "spent", "wire"),
)


def next_rate(ramp: Ramp, steps: Sequence[RampStep]) -> float | None:
    """Doubles until a step fails, and then halves the gap."""
    if not steps:
        return ramp.start
    good = max((step.rate for step in steps if step.passed), default=None)
    bad = min((step.rate for step in steps if not step.passed), default=None)
    if good is None:
        return None
    if bad is None:
        return min(2 * good, ramp.limit) if good < ramp.limit else None
    return round(math.sqrt(good * bad), 2) if bad > RESOLUTION * good else None


async def measure(
    testbed: Testbed, trial: Trial, tables: Tables, advance: Callable[[int], None]
) -> None:
    """Each step starts from the same cache. The tables are the best step's, or else the first's."""
    plan, ramp = testbed.plan, testbed.plan.settings.workload.ramp
    assert ramp is not None
    steps: list[RampStep] = []
    best: tuple[Pass, list[Check]] | None = None
    while (rate := next_rate(ramp, steps)) is not None:
        if steps:
            await traffic.prime(testbed, trial)
        own = trial.model_copy(deep=True)
        done = await traffic.go_through(testbed, own, lambda _: None, rate, ramp.step)
        checks = [*_fair(testbed, done)]
        # A step that fails is the resolver's limit only if its failures have a cause.
        if best is None or all(check.passed for check in checks):
            await done.finish(testbed)
            checks += await done.accounts(testbed)
        steps.append(_step(rate, done, checks))
        if best is None or steps[-1].passed:
            best = done, checks
        advance(_STEP_WORK)
    assert best is not None
    done, checks = best
    tables |= done.tables
    for name in _MEASURED:
        setattr(trial, name, getattr(done.trial, name))
    assert trial.replay is not None
    trial.replay.steps = steps
    require(
        trial,
        *checks,
        *traffic_checks.answers(traffic.zones_of(plan), tables["queries"], trial.validations),
    )


def _fair(testbed: Testbed, done: Pass) -> Iterator[Check]:
    """That the step's outcome is the resolver's own."""
    yield from done.load_checks(testbed)
    yield traffic_checks.cache_had_room(testbed.plan, done.counted)
    if enough_answered(done.answered, done.queries):
        return
    drops = sum(count for node, count in done.trial.drops.items() if node != "resolver")
    yield Check(
        name="the servers kept up", passed=not drops, detail=f"they dropped {drops} packets"
    )
    if (waited := usage.resolver_wait_share(done.tables["resources"].collect())) is not None:
        yield Check(
            name="the resolver had a core",
            passed=waited <= BUSY_RESOLVER,
            detail=f"it waited for one {waited:.0%} of the time",
        )


def _step(rate: float, done: Pass, checks: list[Check]) -> RampStep:
    hits, finished = done.counted.grown("cacheHits"), done.counted.grown("finished")
    return RampStep(
        rate=rate,
        queries=done.queries,
        answered=done.answered,
        cache_hit_ratio=round(hits / finished, 4) if finished and hits is not None else None,
        spoilt=next((f"{c.name}: {c.detail}" for c in checks if not c.passed), None),
    )
