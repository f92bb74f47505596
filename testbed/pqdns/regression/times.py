"""Whether resolution became slower, in the middle or in the tail, with any number of rounds.

With two rounds or more and no loss, the medians are tested on the rounds. Every other time is taken
from all the cell's queries together, and is worse beyond its limit unless chance, the machine, a
loaded resolver or a few slow rounds could explain that. The test for chance needs 20 answers for a
median, 200 for a p95 and 1,000 for a p99. The probe's 50 queries can be lucky: a one-packet answer
meets 3% loss in three of them on average, and p95 moves only with three.
"""

from dataclasses import dataclass
from statistics import median

import polars as pl

from pqdns.analysis import latency
from pqdns.analysis.latency import OF_MISSES, SHARES, Time
from pqdns.analysis.statistics import Interval
from pqdns.regression import significance
from pqdns.regression.findings import Measure, Verdict
from pqdns.regression.measures import Side


@dataclass(frozen=True)
class Rule:
    time: Time
    #: A change counts only beyond this share of the baseline, and this many milliseconds more.
    tolerance: float
    slack_ms: float

    @property
    def is_median(self) -> bool:
        return SHARES.get(self.time) == 0.5

    @property
    def one_in(self) -> int:
        """Of this many queries, one lies beyond the figure. For the mean, each one counts."""
        return round(1 / (1 - SHARES.get(self.time, 0)))


RULES: dict[Measure, Rule] = {
    "missTime": Rule("missP50", 0.03, 1),
    "missP95Time": Rule("missP95", 0.25, 5),
    "time": Rule("p50", 0.03, 1),
    "meanTime": Rule("mean", 0.10, 2),
    "p95Time": Rule("p95", 0.25, 5),
    "p99Time": Rule("p99", 0.25, 10),
}
#: Loss makes a percentile jump between a few values. Fewer batches could all jump one way.
MIN_BATCHES, MAX_BATCHES = 10, 20
#: Past this share of a core, queries queue, and a little more CPU time is much more waiting.
LOADED_CORES = 0.5


@dataclass(frozen=True)
class Outcome:
    verdict: Verdict
    baseline: float
    value: float
    interval: Interval | None = None
    detail: str = ""


def measures(old: Side, new: Side) -> list[Measure]:
    """Those that both cells have. The probe only misses, so its misses' figures add nothing."""
    return [
        measure
        for measure, rule in RULES.items()
        if old.result.ms(rule.time) and new.result.ms(rule.time)
        if rule.time not in OF_MISSES or (old.is_replay and new.is_replay)
    ]


def by_rounds(rule: Rule, old: Side, new: Side) -> list[list[float]] | None:
    """Each round's figure, where rounds make the keener test: for a median with no loss."""
    rounds = [side.result.round_times_ms[rule.time] for side in (old, new)]
    usable = all(len(figures) > 1 and min(figures) > 0 for figures in rounds)
    return rounds if usable and rule.is_median and not (old.is_lossy or new.is_lossy) else None


def by_queries(rule: Rule, old: Side, new: Side, tests: int) -> Outcome:
    """Judges the figure of all the queries together, and asks what else could have moved it."""
    was, now = (side.result.ms(rule.time) or 0.0 for side in (old, new))
    fast, slow = (old, new) if now > was else (new, old)
    excess = max(was, now) - _limit(rule, min(was, now))
    interval = _batch_interval(rule, old, new, tests) if _by_chance(fast, slow) else None
    doubt = _doubt(rule, fast, slow, excess) if excess > 0 else ""
    if excess > 0 and not doubt and _by_chance(fast, slow):
        if interval is None:
            # In a steady replay the batches only rule out a stall, which hardly moves a median.
            steady = rule.is_median and not (fast.is_lossy or fast.has_jitter)
            doubt = "" if steady else "too few queries to tell it from chance"
        elif (interval[0] if slow is new else 1 / interval[1]) <= 1 + rule.tolerance:
            doubt = "within chance"
    if excess <= 0 or (doubt and slow is old):
        return Outcome("same", was, now, interval)
    verdict: Verdict = "unsure" if doubt else "worse" if slow is new else "better"
    return Outcome(verdict, was, now, interval, doubt)


def _limit(rule: Rule, ms: float) -> float:
    return ms * (1 + rule.tolerance) + rule.slack_ms


def _adds_loss(fast: Side, slow: Side) -> bool:
    return slow.is_lossy and not fast.is_lossy


def _by_chance(fast: Side, slow: Side) -> bool:
    """Whether luck could set the two apart. Loss that only one has is a cause, and not luck."""
    shared = (
        fast.is_lossy and slow.is_lossy,
        fast.has_jitter and slow.has_jitter,
        fast.is_replay and slow.is_replay,
    )
    return any(shared) and not _adds_loss(fast, slow)


def _doubt(rule: Rule, fast: Side, slow: Side, excess_ms: float) -> str:
    """How the machine could explain so much. New loss needs no other explanation for a tail."""
    if _adds_loss(fast, slow) and not rule.is_median:
        return ""
    if fast.resolver_cores > LOADED_CORES:
        return "the resolver is near its capacity, where times vary widely"
    # The programs' whole wait for a core may have fallen on the queries beyond the figure.
    beyond = len(latency.samples(slow.answered, rule.time)) / rule.one_in
    waited = (slow.result.cpu_wait_ms or 0) * slow.result.queries / beyond
    # That wait is stored less the programs' own CPU time, which itself varies by half.
    if excess_ms <= waited + sum(fast.result.cpu_ms_per_query.values()):
        return "the machine's other work could explain it"
    if not (fast.is_lossy and slow.is_lossy) and _typical(rule, slow) <= _limit(
        rule, _typical(rule, fast)
    ):
        return "most rounds do not show it"
    return ""


def _typical(rule: Rule, side: Side) -> float:
    rounds = (latency.samples(rows, rule.time) for rows in side.answered.partition_by("round"))
    return median(_figure(times, rule) for times in rounds if len(times))


def _figure(times: pl.Series, rule: Rule) -> float:
    """However few the times are."""
    share = SHARES.get(rule.time)
    return (times.quantile(share, "linear") or 0.0) if share else float(times.sum()) / len(times)


def _batch_interval(rule: Rule, old: Side, new: Side, tests: int) -> Interval | None:
    """Cuts the rounds into batches of successive queries, and sets each against its twin.

    Twins hold the same part of a replay, so the cache's warming adds nothing to the spread.
    """
    least = min(len(latency.samples(side.answered, rule.time)) for side in (old, new))
    if least < MIN_BATCHES * rule.one_in:
        return None
    count = max(MIN_BATCHES, min(MAX_BATCHES, least // max(rule.one_in, 10)))
    ours, theirs = (_batches(rule, side, count) for side in (new, old))
    both = [n for n in ours if ours[n] and theirs.get(n)]
    if len(both) < MIN_BATCHES:
        return None
    return significance.paired([theirs[n] for n in both], [ours[n] for n in both], tests)


def _batches(rule: Rule, side: Side, count: int) -> dict[int, float]:
    rows = side.answered.filter("missed") if rule.time in OF_MISSES else side.answered
    batch = (pl.int_range(pl.len()) * count // pl.len()).over("round")
    groups = rows.group_by(batch.alias("batch"))
    return {number: _figure(own["latencyMs"], rule) for (number,), own in groups}
