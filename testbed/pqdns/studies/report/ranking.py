"""Ranks the options. It reads nothing but the search's results and the limits."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from pqdns.algorithms import Maturity
from pqdns.plan.trust import Protection
from pqdns.report.tables import PROTECTS
from pqdns.runs.records import Record
from pqdns.studies.report import wording
from pqdns.studies.report.evidence import (
    EVERYONE,
    FIRST_VISITS,
    LATER_VISITS,
    Candidate,
    Estimate,
    Mode,
    Search,
    ServerLoad,
)
from pqdns.studies.report.limits import MATURITIES, PROTECTIONS, ReportLimits
from pqdns.text import counted
from pqdns.transports import TRANSPORTS

Outcome = Literal["choice", "tie", "none-meets", "unmeasured"]
#: How far a machine's signing rate differs from one minute to the next.
_RATE_SWING = 1.25


class Option(Record):
    id: str
    #: In words, like `ml-dsa-44 over qbf`.
    name: str
    algorithm: str
    mode: Mode
    transport: str
    deployable: Maturity
    needs: list[str]
    protection: Protection
    #: From 1. The data cannot tell options of one rank apart. Null if barred or not replayed.
    rank: int | None
    meets_limits: bool
    #: Keys of the limits: those that it breaks, and those that lie within its 95% interval.
    breaks: list[str]
    too_close: list[str]
    reasons: list[str]
    added_median_ms: float | None
    added_p95_ms: Estimate | None
    #: With the firewalled resolvers.
    failed_percent: Estimate | None
    signing_seconds: float | None
    zone_mb: float
    memory_mb: float | None
    load: ServerLoad | None
    #: Each as `RUN/CELL`.
    cells: list[str]


class WhatIf(Record):
    """Another assumption or limit, and the options that would then come first."""

    condition: str
    first: list[str]
    meets_limits: bool
    sentence: str


class Recommendation(Record):
    limits: ReportLimits
    outcome: Outcome
    #: The answer in one sentence, and what must be said with it.
    headline: str
    remarks: list[str]
    #: The id of the option that is in use, and the query rate of each `load`.
    today: str
    queries_per_second: float
    #: Best first.
    options: list[Option]
    would_change: list[WhatIf]
    #: The conditions that were tried, and leave the answer as it is.
    would_not_change: list[str]


@dataclass(frozen=True)
class _Judged:
    candidate: Candidate
    limits: ReportLimits
    view: str

    @property
    def ranked(self) -> bool:
        return not self.candidate.barred and self.view in self.candidate.felt

    @property
    def failed(self) -> Estimate | None:
        if not (felt := self.candidate.felt.get(self.view)):
            return None
        share = self.limits.firewalled_percent / 100
        # Where that cell is lacking, anything from none to all of those look-ups may fail.
        behind = self.candidate.firewalled_failed_percent
        low, high = (0, 100) if behind is None else (behind, behind)
        clear = felt.failed_percent
        return Estimate(
            value=(1 - share) * clear.value + share * high,
            low=(1 - share) * clear.low + share * low,
            high=(1 - share) * clear.high + share * high,
        )

    @property
    def figures(self) -> dict[str, Estimate]:
        """Those that are known, by the field of their limit."""
        own, felt = self.candidate, self.candidate.felt.get(self.view)
        signing = None
        if (seconds := own.signing_seconds) is not None:
            signing = Estimate(value=seconds, low=seconds / _RATE_SWING, high=seconds * _RATE_SWING)
        found = {
            "added_ms": felt and felt.added_p95_ms,
            "failed_percent": self.failed,
            "signing_seconds": signing,
            "zone_mb": Estimate.exact(own.zone_mb),
            "server_cores": own.load and own.load.cores,
        }
        return {field: figure for field, figure in found.items() if figure}

    @property
    def unfit(self) -> list[str]:
        """The limits that no measurement could bring it within."""
        own, limits = self.candidate, self.limits
        weak = PROTECTIONS.index(own.protection) < PROTECTIONS.index(limits.protection)
        early = MATURITIES.index(own.deployable) > MATURITIES.index(limits.deployable)
        return ["protection"] * weak + ["deployable"] * early

    def over(self, end: str) -> dict[str, float]:
        """By how many times that end of each interval exceeds its limit, where it does."""
        pairs = ((f, getattr(e, end), getattr(self.limits, f)) for f, e in self.figures.items())
        return {field: value / max(most, 1e-9) for field, value, most in pairs if value > most}

    def distance(self, end: str) -> tuple[bool, bool, float]:
        """From meeting the limits. What does not protect is further than what is not ready."""
        excess = sum(map(math.log, self.over(end).values()))
        return "protection" in self.unfit, "deployable" in self.unfit, excess

    @property
    def breaks(self) -> list[str]:
        return [*self.unfit, *self.over("value")]

    @property
    def order(self) -> tuple[tuple[bool, bool, float], int, float]:
        own = self.candidate
        wait = own.felt[self.view].added_p95_ms.value
        return self.distance("value"), MATURITIES.index(own.deployable), wait

    def surely_before(self, other: "_Judged") -> bool:
        """Wherever the truth lies within their intervals."""
        worst, best = self.distance("high"), other.distance("low")
        if worst != best:
            return worst < best
        if self.order[1] != other.order[1]:
            return self.order[1] < other.order[1]
        return self.candidate.id in other.candidate.felt[self.view].slower_than


def screened_out(candidate: Candidate, limits: ReportLimits) -> list[str]:
    """The limits that it surely breaks, before any replay."""
    own = _Judged(candidate, limits, EVERYONE)
    return [*own.unfit, *own.over("low")]


def _ranks(search: Search, limits: ReportLimits, view: str = EVERYONE) -> list[tuple[int, _Judged]]:
    """An option's rank is one more than the highest of those that surely come before it."""
    judged = (_Judged(candidate, limits, view) for candidate in search.candidates)
    ranks: list[tuple[int, _Judged]] = []
    for own in sorted((j for j in judged if j.ranked), key=lambda j: j.order):
        before = (rank for rank, other in ranks if other.surely_before(own))
        ranks.append((1 + max(before, default=0), own))

    def place(pair: tuple[int, _Judged]) -> tuple[int, int, int, int]:
        """Of those that are tied, name first what breaks least, is mature and needs least."""
        rank, own = pair
        return rank, len(own.breaks), own.order[1], len(own.candidate.needs)

    return sorted(ranks, key=place)


def rank(search: Search, limits: ReportLimits) -> Recommendation:
    ranks = _ranks(search, limits)
    rest = [_Judged(candidate, limits, EVERYONE) for candidate in search.candidates]
    rest = sorted((j for j in rest if not j.ranked), key=lambda j: bool(j.candidate.barred))
    options = [_option(own, place) for place, own in [*ranks, *((None, own) for own in rest)]]
    first = [option for option in options if option.rank == 1]
    # Today's alone is no finding, unless nothing else was asked of the search.
    outcome: Outcome = "unmeasured"
    if first and first[0].meets_limits:
        outcome = "tie" if first[1:] else "choice"
    elif first and not (ranks[0][1].candidate.id == search.today and len(ranks) == 1):
        outcome = "none-meets"
    changes = list(_changes(search, limits, ranks)) if outcome != "unmeasured" else []

    waiting = sum(not (own.breaks or own.candidate.barred) for own in rest)

    def differs(change: WhatIf) -> bool:
        ids = [option.id for option in first]
        same = ids[0] in change.first and change.first[0] in ids
        return not same or change.meets_limits != first[0].meets_limits

    return Recommendation(
        limits=limits,
        outcome=outcome,
        headline=_headline(outcome, first, waiting),
        remarks=_why_none(search) if outcome == "unmeasured" else [*_remarks(options, waiting)],
        today=search.today,
        queries_per_second=search.queries_per_second,
        options=options,
        would_change=[change for change in changes if differs(change)],
        would_not_change=[change.condition for change in changes if not differs(change)],
    )


def _key(field: str) -> str:
    return ReportLimits.model_fields[field].alias or field


def _option(own: _Judged, place: int | None) -> Option:
    candidate, felt = own.candidate, own.candidate.felt.get(EVERYONE)
    close = [field for field in own.over("high") if field not in own.over("low")]
    return Option(
        **candidate.model_dump(by_alias=False),
        name=wording.name(candidate),
        rank=place,
        meets_limits=own.ranked and not own.breaks,
        breaks=list(map(_key, own.breaks)),
        too_close=list(map(_key, close)),
        reasons=list(_reasons(own, close)),
        added_median_ms=felt.added_median_ms if felt else None,
        added_p95_ms=felt.added_p95_ms if felt else None,
        failed_percent=own.failed,
    )


def _reasons(own: _Judged, close: list[str]) -> Iterator[str]:
    candidate, limits = own.candidate, own.limits
    if candidate.barred:
        yield f"Never recommended: {candidate.barred}."
    if "protection" in own.unfit:
        yield f"It protects {PROTECTS[candidate.protection]} from a quantum computer."
    if "deployable" in own.unfit:
        yield f"It is {wording.MATURITY[candidate.deployable]}."
    if fields := dict.fromkeys([*own.over("value"), *close]):
        parts = (
            wording.against_limit(field, own.figures[field], getattr(limits, field), field in close)
            for field in fields
        )
        yield f"It means {'; and '.join(parts)}."
    if own.ranked and not own.breaks and not close:
        yield "It meets every limit."
    if candidate.unmeasured and not candidate.barred:
        yield f"{candidate.unmeasured[0].upper()}{candidate.unmeasured[1:]}."


def _headline(outcome: Outcome, first: list[Option], waiting: int) -> str:
    names = [option.name for option in first]
    match outcome:
        case "choice":
            return f"The best choice is {names[0]}."
        case "tie":
            return f"It is a tie: the measurements cannot separate {wording.listed(names)}."
        case "none-meets":
            verb = "are" if names[1:] else "is"
            which = "No option that was replayed" if waiting else "No option"
            return f"{which} meets your limits. The nearest {verb} {wording.listed(names, most=3)}."
    return "There is no recommendation, since no option that could be one has a sound replay."


def readier(options: list[Option]) -> Option | None:
    """The best that protects enough and is more mature than the first."""
    first = MATURITIES.index(options[0].deployable)
    ranked = (option for option in options if option.rank and "protection" not in option.breaks)
    return next((option for option in ranked if MATURITIES.index(option.deployable) < first), None)


def _why_none(search: Search) -> list[str]:
    """Nothing can be ranked without today's figures, so its reason is the one that matters."""
    why = next(own.unmeasured for own in search.candidates if own.id == search.today)
    return [f"Today's algorithm has no figures: {why}."] * bool(why) + search.warnings


def _remarks(options: list[Option], waiting: int) -> Iterator[str]:
    best = options[0]
    needs = f" It needs {wording.listed(best.needs)}." if best.needs else ""
    yield (
        f"{best.name} is {wording.MATURITY[best.deployable]}, and protects "
        f"{PROTECTS[best.protection]} from a quantum computer"
        f"{' once the zones above yours do too' * (best.protection != 'none')}.{needs}"
    ) + "".join(f" {reason}" for reason in best.reasons if best.breaks or best.too_close)
    if best.transport != wording.NATIVE and (way := TRANSPORTS.get(best.transport)):
        yield f"How a large answer travels with {way.name}: {way.description}."
    if best.mode == "ladders":
        yield "Its figures are for a zone that is not changing. Each change sends a new ladder."
    if other := readier(options):
        ready = wording.MATURITY[other.deployable]
        yield f"The nearest that is {ready} is {other.name}. {' '.join(other.reasons)}"
    if waiting:
        yield f"{counted(waiting, 'more option')} passed the screen, but got no sound replay."


def _changes(
    search: Search, limits: ReportLimits, ranks: list[tuple[int, _Judged]]
) -> Iterator[WhatIf]:
    def under(condition: str, view: str = EVERYONE, **other: float) -> Iterator[WhatIf]:
        found = _ranks(search, limits.model_copy(update=other), view)
        if first := [own for place, own in found if place == 1]:
            names = wording.listed([wording.name(own.candidate) for own in first], "or", 3)
            meets = not first[0].breaks
            then = f"choose {names}" if meets else f"none meets the limits; the nearest is {names}"
            yield WhatIf(
                condition=condition,
                first=[own.candidate.id for own in first],
                meets_limits=meets,
                sentence=f"If {condition}, {then}.",
            )

    if limits.firewalled_percent:
        yield from under("every resolver can use TCP", firewalled_percent=0)
    else:
        usual = ReportLimits().firewalled_percent
        yield from under(f"{usual:g}% of resolvers cannot use TCP", firewalled_percent=usual)
    for view, title in search.resolvers.items() if len(search.resolvers) > 1 else ():
        yield from under(f"every resolver is {title}", view)
    yield from under("every look-up is a resolver's first visit", FIRST_VISITS)
    yield from under("resolvers always hold your keys", LATER_VISITS)
    yield from under("you get ten times the queries", server_cores=limits.server_cores / 10)
    # The least loosening that would let in something readier, or anything at all.
    best = ranks[0][1]
    better = (own for _, own in ranks if best.breaks or own.order[1] < best.order[1])
    if nearest := next((own for own in better if own.breaks and not own.unfit), None):
        needed = {field: nearest.figures[field].high for field in nearest.over("value")}
        allowed = [wording.amount(field, value) for field, value in needed.items()]
        yield from under(f"you accept {wording.listed(allowed)}", EVERYONE, **needed)
