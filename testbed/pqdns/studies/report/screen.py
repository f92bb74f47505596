"""The options that there are, and the order in which they deserve the time for a replay."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pqdns.algorithms import Maturity
from pqdns.studies.report.evidence import Candidate, Mode
from pqdns.studies.report.limits import MATURITIES
from pqdns.studies.report.options import Options
from pqdns.studies.report.ranking import screened_out
from pqdns.studies.report.results import Verdict
from pqdns.studies.report.wording import NATIVE
from pqdns.studies.signing import Signing
from pqdns.transports import TRANSPORTS, Transport


@dataclass(frozen=True)
class Screened:
    #: Today's first.
    candidates: list[Candidate]
    #: Those to replay, most deserving first, and each one's keys by its id.
    survivors: list[Candidate]
    signings: dict[str, Signing]


def screen(options: Options, verdicts: Mapping[Signing, Verdict]) -> Screened:
    """The first of `verdicts` is today's. Each algorithm is tried as it is before any transport."""
    current, *others = verdicts
    others.sort(key=lambda s: (MATURITIES.index(_maturity(s)), _keys_bytes(verdicts[s])))
    today = _candidate(current, verdicts[current], TRANSPORTS[NATIVE], in_use=True)
    signings, groups, dropped = {today.id: current}, [], []
    for signing in others:
        ways = _transports(options, verdicts[signing])
        own = [_candidate(signing, verdicts[signing], transport) for transport in ways]
        signings |= {candidate.id: signing for candidate in own}
        if passed := [c for c in own if not (c.barred or screened_out(c, options.limits))]:
            groups.append(passed)
        # One row stands for an algorithm that no transport can save.
        dropped += [c for c in own if c not in passed] if passed else own[:1]
    leaders = [(group[0], verdicts[signings[group[0].id]]) for group in groups]
    most = options.limits.signing_seconds
    within = [pair for pair in leaders if (pair[0].signing_seconds or 0) <= most]
    last = [g for g, own in zip(groups, leaders, strict=True) if _is_outdone(*own, within)]
    groups = [group for group in groups if group not in last]
    survivors = [group[0] for group in groups] + [c for group in groups for c in group[1:]]
    survivors += (candidate for group in last for candidate in group)
    if not survivors:
        # So that the nearest can be named.
        survivors = [c for c in dropped if not c.barred and c.protection != "none"]
        dropped = [c for c in dropped if c not in survivors]
    for candidate in dropped:
        candidate.unmeasured = "it was screened out, and not replayed"
    return Screened([today, *survivors, *dropped], [today, *survivors], signings)


def _is_outdone(own: Candidate, verdict: Verdict, others: list[tuple[Candidate, Verdict]]) -> bool:
    """By one of its kind that is as mature, protects as much, and has smaller answers."""
    return any(
        (other.mode, other.protection) == (own.mode, own.protection)
        and _lateness(other.deployable) <= _lateness(own.deployable)
        and _keys_bytes(theirs) < _keys_bytes(verdict)
        and theirs.sizes.zone.mean_bytes < verdict.sizes.zone.mean_bytes
        for other, theirs in others
    )


def _keys_bytes(verdict: Verdict) -> float:
    return verdict.sizes.keys_with_cookie.bytes or float("inf")


def _transports(options: Options, verdict: Verdict) -> Iterator[Transport]:
    if options.transport:
        yield from (TRANSPORTS[name] for name in dict.fromkeys(options.transport))
        return
    yield TRANSPORTS[NATIVE]
    if verdict.needs_tcp in ("none", "worst-case"):
        return
    for own in sorted(TRANSPORTS.values(), key=lambda transport: transport.round_trips):
        # Resolvers do these by themselves, each in its own way.
        plain = not own.resolver_sidecar or (own.fresh_connections and not own.stream)
        # RFC 9715 advises against IP fragments, and the other is a slower form of another row.
        worse = own.any_size or own.sequential
        if not (plain or worse or (own.follows_ds and verdict.needs_tcp != "keys")):
            yield own


def _mode(signing: Signing) -> Mode:
    if len(signing.algorithms) > 1:
        return "split"
    return "ladders" if signing.has_ladders else "whole"


def _maturity(signing: Signing, *others: Maturity) -> Maturity:
    """Splitting the algorithms is itself a draft."""
    split: list[Maturity] = ["draft"] if _mode(signing) == "split" else []
    return max(*others, *split, *(a.maturity for a in signing.algorithms), "today", key=_lateness)


def _lateness(maturity: Maturity) -> int:
    return MATURITIES.index(maturity)


def _barred(signing: Signing, verdict: Verdict) -> str | None:
    for algorithm in signing.algorithms:
        if algorithm.retired:
            return f"{algorithm.name} is {algorithm.retired}"
        if algorithm.modelled:
            return f"{algorithm.name} is only modelled"
    return "some answers are too large to send" if verdict.needs_tcp == "unsendable" else None


def _candidate(
    signing: Signing, verdict: Verdict, transport: Transport, in_use: bool = False
) -> Candidate:
    new = [a.name for a in signing.algorithms if a.maturity != "today" and not in_use]
    both = ["SigTag"] * signing.has_ladders + [transport.name] * transport.server_sidecar
    alone = [transport.name] * (transport.resolver_sidecar and not transport.server_sidecar)
    needs = [
        who.format(" with ".join(what))
        for who, what in (
            ("resolvers that validate {}", new),
            ("resolvers that use {}", alone),
            ("{} at both ends", both),
        )
        if what
    ]
    cost = verdict.cost
    return Candidate(
        id=f"{signing.name} {transport.name}",
        algorithm=signing.name,
        label=signing.label,
        mode=_mode(signing),
        transport=transport.name,
        deployable="today" if in_use else _maturity(signing, transport.maturity),
        needs=needs,
        protection=signing.protection,
        barred=None if in_use else _barred(signing, verdict),
        signing_seconds=cost.signing_cpu_seconds,
        zone_mb=(cost.zone_bytes or 0) / 1e6,
        memory_mb=cost.memory_bytes and cost.memory_bytes / 1e6,
    )
