"""Screens one zone's options by their sizes and speeds, replays the survivors, and ranks them."""

import math
from datetime import UTC, datetime
from pathlib import Path

from pqdns.algorithms import Algorithm
from pqdns.analysis.result import CellResult
from pqdns.backends.kubernetes.resource import in_platform_pod
from pqdns.cache_folder import default_folder
from pqdns.concurrency import run_interruptibly
from pqdns.plan.hierarchy import about
from pqdns.plan.zones import outline
from pqdns.plan.zones.cache import ZoneCache
from pqdns.plan.zones.signer import Progress, silent
from pqdns.runs import environment, writer
from pqdns.scenario.units import MILLISECOND
from pqdns.software import DEFAULT_PRODUCTS, RESOLVERS
from pqdns.studies.bench_rates import Rates, rates
from pqdns.studies.capacity.model import PEAK_QUERIES, PROFILES
from pqdns.studies.report import lookups
from pqdns.studies.report.evidence import Search
from pqdns.studies.report.options import Options
from pqdns.studies.report.ranking import rank
from pqdns.studies.report.replays import NO_TIME, Clock, Replays, resolvers_of
from pqdns.studies.report.results import Cost, NeedsTcp, Report, Verdict, Wait
from pqdns.studies.report.screen import screen
from pqdns.studies.report.visits import Visits
from pqdns.studies.signing import Signing, timed_as
from pqdns.studies.sizes import questions, server, worst_case
from pqdns.studies.sizes.results import MAX_MESSAGE, Row
from pqdns.studies.sizes.study import Variant, doubled, led_by, measured, read
from pqdns.studies.sizes.survey import FAST, Survey

PROFILE = "ams"


def measure(options: Options, progress: Progress = silent, runs: Path = Path("runs")) -> Report:
    """The replays are kept in `runs`."""
    clock = Clock(options.budget_seconds, progress)
    progress = clock.progress
    if clock.budget:
        writer.prepare(runs)
    progress("Reading the zone")
    zone, today = read(options)
    current = today.current(
        options.named(options.current) if options.current else None, options.keys
    )
    signings = led_by(current, options.signings(today, options.keys))
    denial = today.denial.changed_to(options.denial)
    variants = [*(Variant(own.layout, own) for own in signings), *doubled(signings, current)]
    sizes, [seen] = measured(options, zone, today, [denial], variants, current, (), progress)
    rows = {(v.own, bool(v.other)): row for v, row in zip(variants, sizes.rows, strict=True)}
    if options.traffic and options.zone:
        _hide_queried_names(sizes.rows, seen)
    visits = Visits.of(options, seen)
    resident = run_interruptibly(server.resident_bytes(seen.file, zone.origin))

    cells: dict[tuple[Signing, str], CellResult] = {}
    if options.lookups or (options.lookups is None and not visits.parent):
        text = seen.excerpt(seen.typical.values())
        excerpt = outline.of_text(text, zone.origin, ZoneCache(default_folder()))
        with about("cannot time look-ups (0 leaves them out)"):
            cells = lookups.timed(options, excerpt, denial.name, signings, progress)
    timed = dict.fromkeys(filter(None, (timed_as(a) for s in signings for a in s.signing_data)))
    timing = progress("Timing signing and verification")
    found = rates(
        timed, 3, operations=("sign", "verify"), on_progress=timing, series=seen.signed_rrsets
    )
    speeds = dict(zip(timed, found, strict=True))

    def verdict(signing: Signing) -> Verdict:
        row, algorithms = rows[signing, False], signing.algorithms
        first, later = (
            (cell := cells.get((signing, cache))) and _wait(cell, cells[current, cache], signing)
            for cache in ("cold", "primed")
        )
        cost = _cost(signing, speeds, row, seen.signed_rrsets)
        cost.zone_bytes = _zone_bytes(seen, signing)
        cost.memory_bytes = resident and resident + _added_bytes(seen, signing)
        if (signing, True) in rows:
            cost.rollover_zone_bytes = _zone_bytes(seen, signing.without(current) + current)
        return Verdict(
            algorithm=signing.name,
            label=signing.label,
            modelled=signing.modelled,
            post_quantum=signing.post_quantum,
            protection=signing.protection,
            security_level=min(a.security_level or 0 for a in algorithms) or None,
            status=" + ".join(dict.fromkeys(a.status for a in algorithms)),
            needs_tcp=needs_tcp(row),
            sizes=row,
            rollover=rows.get((signing, True)),
            cost=cost,
            first_visit=first,
            later_visit=later,
        )

    verdicts = {signing: verdict(signing) for signing in signings}
    search = _search(options, verdicts, visits, clock, runs)
    products = [*DEFAULT_PRODUCTS, *(RESOLVERS[name].product for name in search.resolvers)]
    machine = environment.describe(products)
    return Report(
        survey=sizes.model_copy(update={"rows": []}),
        current=current.name,
        as_signed=(current, denial) == (today.signing, today.denial),
        denial=denial.name,
        keys="split" if options.splits else current.layout,
        delay_ms=options.delay / MILLISECOND,
        transport=options.lookup_transport,
        cpu=machine.cpu,
        algorithms=list(verdicts.values()),
        created=datetime.now(UTC),
        environment=machine,
        command=["pqdns", "report", *options.arguments()],
        search=search,
        recommendation=rank(search, options.limits),
    )


def _search(
    options: Options, verdicts: dict[Signing, Verdict], visits: Visits, clock: Clock, runs: Path
) -> Search:
    screened = screen(options, verdicts)
    search = Search(
        today=screened.candidates[0].id,
        candidates=screened.candidates,
        queries_per_second=visits.queries_per_second,
        rate_assumed=not visits.known_rate,
        assumptions=visits.assumptions,
        seed=options.seed,
        budget_seconds=clock.budget,
    )
    why = None
    if in_platform_pod():
        why = "a pod has one address, so a cluster cannot hold the paths; use the local backend"
    elif clock.left <= 0:
        why = NO_TIME if clock.budget else "the report was given no time for replays"
    elif len(screened.survivors) < 2:
        why = "there is no option to set against it"
    else:
        search.resolvers = resolvers_of(options)
        Replays(options, screened, visits, search, clock, runs).measure()
    for candidate in screened.survivors if why else ():
        candidate.unmeasured = why
    search.seconds = round(clock.elapsed, 1)
    return search


def _hide_queried_names(rows: list[Row], seen: Survey) -> None:
    """A worst case may be the traffic's, and a report gets passed around."""
    own = [*worst_case.ordinary_questions(seen.zone).questions, *seen.typical.values()]
    made_up = {question.name for question in (*own, *questions.of_zone(seen.zone).questions)}
    for row in (form for full in rows for form in full.forms()):
        if row.worst_case.name not in made_up:
            row.worst_case.name = "(a name in the traffic)"


def _stored(seen: Survey, signing: Signing) -> tuple[list[int], list[int]]:
    """The lengths of an RRset's signatures and of what the apex has. Ladders are stored once."""
    full, condensed = (signing.in_zone(seen.signed_rrsets, sigtag) for sigtag in (False, True))
    apex = [algorithm.public_key_bytes for algorithm, _ in signing.keys]
    apex += (algorithm.signature_bytes for algorithm in full.signing_keys)
    apex += (a.signature_bytes for a in full.signing_data if a.ladders_by)
    return [algorithm.signature_bytes for algorithm in condensed.signing_data], apex


def _added_bytes(seen: Survey, signing: Signing) -> int:
    """In wire format, to the zone that was surveyed."""
    (each, apex), (usual, usual_apex) = (_stored(seen, s) for s in (signing, Signing.of(FAST)))
    return (seen.signed_rrsets - 1) * (sum(each) - sum(usual)) + sum(apex) - sum(usual_apex)


def _zone_bytes(seen: Survey, signing: Signing) -> int:
    def text(own: Signing) -> float:
        fields = seen.rrsig_text - _base64(FAST.signature_bytes)
        each, apex = (sum(fields + _base64(n) for n in sizes) for sizes in _stored(seen, own))
        return (seen.signed_rrsets - 1) * each + apex

    return seen.file.stat().st_size + round(text(signing) - text(Signing.of(FAST)))


def _base64(size: int) -> int:
    return 4 * math.ceil(size / 3)


def needs_tcp(row: Row) -> NeedsTcp:
    shares = [share for share in (row.zone, row.traffic) if share]
    answers = [*row.answers.values(), row.worst_case, row.keys_with_cookie]
    if any(a.bytes is None for a in answers) or any(share.over[MAX_MESSAGE] for share in shares):
        return "unsendable"
    if (row.traffic or row.zone).leaves_udp > 0.5:
        return "most"
    typical = (a.truncated_with_cookie for shape, a in row.answers.items() if shape != "DNSKEY")
    if any(typical) or any(s.leaves_udp_apart_from_keys for s in shares):
        return "some"
    if row.worst_case.truncated:
        return "worst-case"
    keys = row.keys_with_cookie.truncated or any(share.leaves_udp for share in shares)
    return "keys" if keys else "none"


def _cost(signing: Signing, speeds: dict[Algorithm, Rates], row: Row, rrsets: int) -> Cost:
    """Each key that signs data signs every RRset, and a resolver verifies one of them."""
    signers = signing.signing_data
    sized = signing.in_zone(rrsets).signing_data
    cost = Cost(signature_bytes=rrsets * sum(algorithm.signature_bytes for algorithm in sized))
    known = [speeds[own] for algorithm in signers if (own := timed_as(algorithm))]
    if len(known) < len(signers):
        return cost
    seconds = [1 / speed.sign.per_second for speed in known if speed.sign]
    if len(seconds) == len(signers):
        cost.signatures_per_second = len(seconds) / sum(seconds)
        cost.signing_cpu_seconds = rrsets * sum(seconds)
    verifying = min(speed.verify.per_second for speed in known if speed.verify)
    resolver = PROFILES[PROFILE].model.with_signed_responses(1)
    cost.verifications_per_second = verifying
    cost.answer_cpu_ms = 1000 * (row.traffic or row.zone).mean_signed_rrsets / verifying
    cost.resolver_cores = resolver.predict(PEAK_QUERIES) / verifying
    cost.resolver_tipping_point = resolver.tipping_point(verifying)
    return cost


def _wait(cell: CellResult, baseline: CellResult, signing: Signing) -> Wait:
    notes = cell.notes
    if lacking := [algorithm.name for algorithm in signing.algorithms if not timed_as(algorithm)]:
        # The cell takes the stand-in for an algorithm of its own, which the zone does not have.
        notes = [f"modelled: {' and '.join(lacking)} has its sizes, and verifies at once"]
        notes += (note for note in cell.notes if not note.startswith(("modelled", "outside RFC")))
    own, base = (c.latency_ms.p50 if c.status == "ok" else None for c in (cell, baseline))
    return Wait(
        status=cell.status,
        reason=cell.reason,
        notes=notes,
        lookups=cell.queries,
        failed=cell.failed,
        median_ms=own,
        added_ms=None if own is None or base is None else own - base,
        round_trips=None if own is None else cell.upstream.round_trips,
        fallback_share=None if own is None else cell.upstream.fallback_share,
    )
