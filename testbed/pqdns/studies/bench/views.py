"""The benchmark's tables and plots."""

from typing import TYPE_CHECKING, Any

from pqdns.algorithms import UNSIGNED, has_ladders, label, modelled_note
from pqdns.analysis.statistics import Interval
from pqdns.plan.zones.signer import SERIES
from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import drop_empty_columns, number
from pqdns.scenario.keys import flatten
from pqdns.software import DEFAULT, RESOLVERS
from pqdns.studies.bench.resolver import Added, ResolverCost
from pqdns.studies.bench.study import SAMPLES, Bench
from pqdns.studies.bench.zone import WholeZone, Work
from pqdns.studies.bench_rates import OPERATIONS, Rates
from pqdns.studies.document import Document, Plot
from pqdns.text import counted, significant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RATES = dict(zip(OPERATIONS, ("keys/s", "signatures/s", "verifications/s"), strict=True))
_BUSY = "the machine was busy, so the median is too high; stop other work"
_MEGABYTE = 10**6
_RESOLVER = RESOLVERS[DEFAULT].product


def view(bench: Bench) -> Document:
    machine = bench.environment
    software = "; ".join(filter(None, map(machine.software.get, ("signer", _RESOLVER.key))))
    paragraphs = [
        f"{machine.cpu or 'Unknown CPU'}, {counted(machine.cores, 'core')}; {software}.",
        f"Brackets hold 95% intervals across {bench.rounds} rounds."
        if bench.rounds > 1
        else "One round gives intervals only for the rates.",
    ]
    if pods := bench.cluster:
        paragraphs.append(
            f"The resolver ran in a cluster, on {pods.cpu or 'an unknown CPU'}; "
            f"{pods.software.get(_RESOLVER.key)}. Large answers went as IP fragments."
        )
    parts: list[Table | Plot] = []
    if (rates := bench.rates) is not None:
        parts += [_rates(rates), Plot("Operations a second on one core", lambda: _rate_dots(rates))]
    if bench.zone:
        parts += (_zone(bench.zone, bench.rounds, signing) for signing in (True, False))
    if (costs := bench.resolver) is not None:
        plot = Plot("The cost of a look-up in the resolver", lambda: _resolver_dots(costs))
        parts += [_resolver(costs), plot]
    for table in parts:
        if isinstance(table, Table) and bench.modelled:
            table.notes.append(modelled_note(bench.modelled))
    return Document("What each algorithm costs", paragraphs, parts, _rows(bench))


def _figure(value: float | None, interval: Interval | None = None) -> str:
    if value is None:
        return MISSING
    return significant(value) + (
        f" ({' to '.join(map(significant, interval))})" if interval else ""
    )


def _megabytes(size: int | None) -> str:
    return _figure(size and size / _MEGABYTE)


def _rates(rows: list[Rates]) -> Table:
    table = Table("Rates on one core", ["algorithm", *_RATES.values()], 1)
    for row in rows:
        each = (getattr(row, operation) for operation in _RATES)
        figures = (_figure(rate.per_second, rate.ci95) if rate else MISSING for rate in each)
        table.add(label(row.algorithm), *figures)
    table.notes.append(f"By CPU time, on messages of 100 bytes, in {SAMPLES} processes a round.")
    if any(has_ladders(row.algorithm) for row in rows):
        table.notes.append(
            f"With Merkle tree ladders, {SERIES:,} signatures share one signed ladder, and each "
            "verification checks it anew. In a zone or a resolver, only the first does."
        )
    return table


def _work(work: Work | None) -> list[str]:
    if work is None:
        return [MISSING] * 3
    seconds = _figure(work.seconds, work.ci95)
    return [seconds, _figure(work.cpu_seconds), _megabytes(work.peak_resident_bytes)]


def _zone(zone: WholeZone, rounds: int, signing: bool) -> Table:
    name = "a generated zone" if zone.generated else f"the zone {zone.origin}"
    headers = ["algorithm", "seconds", "CPU seconds", "peak MB", "file MB", "note"]
    table = Table(f"{'Signing' if signing else 'Verifying'} {name}", headers, 1)
    for cost in zone.costs:
        remark = counted(cost.rounds, "round") if cost.rounds < rounds else ""
        if not cost.rounds:
            remark = "not run: over the limit"
            if signing and cost.estimated_sign_seconds:
                remark += f"; its rate suggests {cost.estimated_sign_seconds:,.0f} s"
        work, size = (cost.sign, cost.bytes) if signing else (cost.verify, None)
        table.add(label(cost.algorithm), *_work(work), _megabytes(size), remark)
    if signing:
        table.notes.append(
            f"{counted(zone.records, 'record')} and {counted(zone.signatures, 'signature')}, with "
            f"{zone.setup} and {counted(zone.threads, 'thread')}. "
            "Times include reading and writing the files, and making the keys."
        )
        table.notes += [zone.signed_with.description] if zone.signed_with else []
        table.notes += (f"warning: {warning}" for warning in zone.warnings)
    return drop_empty_columns(table, 2)


def _added(added: Added | None) -> str:
    if added is None:
        return MISSING
    interval = f" ({added.ci95[0]:+z.3f} to {added.ci95[1]:+z.3f})" if added.ci95 else ""
    return f"{added.ms:+z.3f}{interval}"


def _name(cost: ResolverCost) -> str:
    return "unsigned" if cost.algorithm == UNSIGNED else cost.algorithm


def _resolver(costs: list[ResolverCost]) -> Table:
    headers = ["algorithm", "validated", "failed", "median ms", "added ms"]
    headers += ["CPU ms", "added CPU ms", "verify us", "note"]
    table = Table(f"A look-up through {_RESOLVER.title}", headers, 1)
    for cost in costs:
        marks = [table.footnote(text) for text in (cost.reason, _BUSY * cost.busy) if text]
        table.add(
            label(_name(cost)),
            f"{cost.validated}/{cost.queries}",
            str(cost.failed),
            number(cost.median_ms, ".3f"),
            _added(cost.added_time),
            number(cost.cpu_ms, ".3f"),
            _added(cost.added_cpu),
            _figure(cost.verify_us),
            " ".join([cost.status.upper()] * (cost.status != "ok") + marks),
            status=cost.status,
        )
    table.notes += [
        "Each query misses the cache and has one signature, in one datagram, over links with no "
        "delay. Added is over the unsigned zone. "
        "CPU time is the resolver's, for each query.",
        "Knot Resolver verifies classical signatures with GnuTLS, so not at OpenSSL's rates.",
    ]
    return drop_empty_columns(table, len(headers) - 1)


def _rate_dots(rows: list[Rates]) -> "Figure":
    from pqdns.studies.dots import panels

    return panels(
        [(row.algorithm, row.modelled) for row in rows],
        {
            title: [(r := getattr(row, operation)) and (r.per_second, r.ci95) for row in rows]
            for operation, title in _RATES.items()
        },
    )


def _resolver_dots(costs: list[ResolverCost]) -> "Figure":
    from pqdns.studies.dots import panels

    measures = {
        "median look-up, us": [c.median_ms and 1000 * c.median_ms for c in costs],
        "resolver's CPU, us a query": [c.cpu_ms and 1000 * c.cpu_ms for c in costs],
        "one verification, us": [c.verify_us for c in costs],
    }
    return panels(
        [(_name(cost), cost.modelled) for cost in costs],
        {title: [(v, None) if v else None for v in values] for title, values in measures.items()},
    )


def _rows(bench: Bench) -> list[dict[str, Any]]:
    """One for each algorithm, with the columns of every part."""
    rows: dict[str, dict[str, Any]] = {}
    parts = {
        "rates": bench.rates,
        "zone": bench.zone and bench.zone.costs,
        "resolver": bench.resolver,
    }
    for part, entries in parts.items():
        for entry in entries or ():
            figures = entry.model_dump()
            identity = {key: figures.pop(key) for key in ("algorithm", "modelled")}
            row = rows.setdefault(identity["algorithm"], identity)
            for key, value in flatten(figures, f"{part}.").items():
                if isinstance(value, tuple):
                    row[f"{key}Low"], row[f"{key}High"] = value
                elif value is not None:
                    row[key] = value
    return list(rows.values())
