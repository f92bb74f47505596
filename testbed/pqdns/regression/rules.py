"""When one sound cell is worse than another. docs/regression.md gives the reasons."""

from collections.abc import Iterator
from dataclasses import dataclass

from pqdns.analysis.result import fallbacks
from pqdns.analysis.statistics import Interval
from pqdns.regression import significance, times
from pqdns.regression.findings import Finding, Measure, Verdict
from pqdns.regression.measures import Side

#: A change counts only beyond these shares of the baseline.
TOLERANCES: dict[Measure, float] = {
    "bytes": 0.02,
    "resolverCpu": 0.15,
    "serverCpu": 0.15,
    "verification": 0.25,
    "highestRate": 0.10,
}


@dataclass
class Pair:
    old: Side
    new: Side

    @property
    def is_exact(self) -> bool:
        return self.old.is_exact and self.new.is_exact

    @property
    def tests(self) -> int:
        """How many statistical tests its findings take."""
        return len(self._timed()) + len(self._tested()) + (0 if self.is_exact else 3)

    def _timed(self) -> list[Measure]:
        return [] if self.old.is_ramp or self.new.is_ramp else times.measures(self.old, self.new)

    def _tested(self) -> list[Measure]:
        both = [measure for measure in self.old.by_round if measure in self.new.by_round]
        return [measure for measure in both if not (measure == "bytes" and self.is_exact)]

    def findings(self, tests: int) -> Iterator[Finding]:
        """`tests` counts those of the whole comparison."""
        if not (self.old.is_ramp or self.new.is_ramp):
            yield from self._outcomes(tests)
        if self.is_exact:
            trips = [side.result.upstream.round_trips for side in (self.old, self.new)]
            yield self._within("roundTrips", trips[0], trips[1], 0.0)
            sizes = self.old.typical_bytes, self.new.typical_bytes
            yield self._within("bytes", *sizes, TOLERANCES["bytes"])
        for measure in self._timed():
            yield self._time(measure, tests)
        for measure in self._tested():
            rounds = self.old.by_round[measure], self.new.by_round[measure]
            yield self._cost(measure, *rounds, TOLERANCES[measure], tests)

    def _finding(
        self,
        measure: Measure,
        verdict: Verdict,
        old: float,
        new: float,
        detail: str = "",
        interval: Interval | None = None,
    ) -> Finding:
        return Finding(
            cell=self.old.entry.id,
            measure=measure,
            verdict=verdict,
            baseline=round(old, 6),
            value=round(new, 6),
            ratio=round(new / old, 4) if old else None,
            ci=interval and (round(interval[0], 4), round(interval[1], 4)),
            detail=detail,
        )

    def _outcomes(self, tests: int) -> Iterator[Finding]:
        old, new = self.old.result, self.new.result
        answered = (old.answered, old.queries), (new.answered, new.queries)
        yield self._share("answered", *answered, self.old.is_exact, tests)
        before, after = fallbacks(self.old.trials), fallbacks(self.new.trials)
        if before and after and before[1] and after[1]:
            yield self._share("fallbacks", before, after, self.old.is_exact, tests)
        if old.validated is not None and new.validated is not None:
            # Loss cannot take AD from an answer. It can change which of mixed names are answered.
            same_names = old.answered * new.rounds == new.answered * old.rounds
            alike = old.validated == old.answered or (same_names and not old.failed + new.failed)
            validated = (old.validated, old.answered), (new.validated, new.answered)
            yield self._share("validated", *validated, alike or self.is_exact, tests)
        if self.old.signers == self.new.signers:
            lost = [
                f"{algorithm} in the {level} zone"
                for level, used in old.verified_by_zone.items()
                for algorithm in used
                if algorithm not in new.verified_by_zone.get(level, ())
            ]
            yield Finding(
                cell=old.id,
                measure="verified",
                verdict="worse" if lost else "same",
                detail=f"no longer verified: {', '.join(lost)}" if lost else "",
            )

    def _share(
        self, measure: Measure, old: tuple[int, int], new: tuple[int, int], exact: bool, tests: int
    ) -> Finding:
        if not (old[1] and new[1]):
            return self._skipped(measure, "nothing was answered")
        rise = new[0] * old[1] - old[0] * new[1]
        lower, higher = (old, new) if rise > 0 else (new, old)
        verdict: Verdict = "same"
        if rise and (exact or significance.is_rarer(lower, higher, tests)):
            verdict = "worse" if (rise > 0) == (measure == "fallbacks") else "better"
        detail = f"{new[0]:,} of {new[1]:,}, against {old[0]:,} of {old[1]:,}" if rise else ""
        return self._finding(measure, verdict, old[0] / old[1], new[0] / new[1], detail)

    def _within(
        self, measure: Measure, old: float | None, new: float | None, tolerance: float
    ) -> Finding:
        if old is None or new is None:
            return self._skipped(measure, "not counted in both runs")
        return self._finding(measure, _beyond(old, new, old * tolerance), old, new)

    def _time(self, measure: Measure, tests: int) -> Finding:
        rule = times.RULES[measure]
        if rounds := times.by_rounds(rule, self.old, self.new):
            return self._cost(measure, rounds[0], rounds[1], rule.tolerance, tests)
        found = times.by_queries(rule, self.old, self.new, tests)
        return self._finding(
            measure, found.verdict, found.baseline, found.value, found.detail, found.interval
        )

    def _cost(
        self,
        measure: Measure,
        before: list[float],
        after: list[float],
        tolerance: float,
        tests: int,
    ) -> Finding:
        found = significance.estimate(before, after, tests)
        old, new = found.baseline, found.value
        if found.interval is None:
            return self._finding(measure, "skipped", old, new, "it needs two rounds in each run")

        # From here on, more is worse.
        ratio, (low, high) = found.ratio, found.interval
        if measure == "highestRate":
            ratio, low, high = 1 / ratio, 1 / high, 1 / max(low, 1e-9)
        limit = 1 + tolerance
        verdict: Verdict = "unsure" if ratio > limit else "same"
        verdict = "worse" if low > limit else "better" if high < 1 / limit else verdict
        return self._finding(measure, verdict, old, new, interval=found.interval)

    def _skipped(self, measure: Measure, why: str) -> Finding:
        return Finding(cell=self.old.entry.id, measure=measure, verdict="skipped", detail=why)


def _beyond(old: float, new: float, slack: float) -> Verdict:
    return "worse" if new > old + slack else "better" if new < old - slack else "same"
