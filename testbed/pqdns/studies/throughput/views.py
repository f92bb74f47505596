"""The tables of `pqdns throughput`."""

from collections.abc import Iterator
from statistics import median
from typing import Any

from pqdns.report import digits
from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import drop_empty_columns, number, percent
from pqdns.studies.document import Document, Plot
from pqdns.studies.throughput.load import FEW_IN_FLIGHT, IN_FLIGHT, Pass
from pqdns.studies.throughput.study import LIGHT_RATE, UDP, UDP_THEN_TCP, Case, Throughput

#: E. Stehouwer, "DNSSEC and PQC: practical impact of increased TCP in DNS".
SIDN_LABS = {"knot": 4.0, "nsd": 2.7, "powerdns": 2.6, "bind": 1.9}
#: A node that used this share of a core was what set the pace.
_SATURATED = 0.85
_TITLES = {
    "tcp": "Servers, asked directly",
    "servers": "Servers, by transport",
    "resolvers": "Resolvers, on cache misses",
}


def _middle(passes: list[Pass], figure: str) -> float | None:
    values = [value for own in passes if (value := getattr(own, figure)) is not None]
    return median(values) if values else None


def _figures(passes: list[Pass]) -> dict[str, Any]:
    """Medians of the rounds."""
    names = ("per_second", "product_cpu_us", "sidecar_cpu_us", "fallback_share")
    rate, product, sidecar, fell_back = (_middle(passes, name) for name in names)
    cpu = (product or 0) + (sidecar or 0)
    return {
        "perSecond": rate,
        "saturated": rate and rate * max(product or 0, sidecar or 0) >= _SATURATED * 1e6,
        "perCoreSecond": 1e6 / cpu if cpu else None,
        "productCpuUs": product,
        "sidecarCpuUs": sidecar,
        "fallbackShare": fell_back,
        "drops": sum(own.drops for own in passes),
        "failed": sum(own.failed for own in passes),
    }


def _rows(cases: list[Case]) -> Iterator[dict[str, Any]]:
    for case in cases:
        own = case.model_dump(exclude={"flat_out", "light"})
        for way, passes in (case.flat_out or {case.transport: []}).items():
            yield own | {"transport": way, "load": "flat out"} | _figures(passes)
        for way, passes in case.light.items():
            yield own | {"transport": way, "load": "light"} | _figures(passes)


def _rough(value: float | None) -> str:
    return MISSING if value is None else digits.two_digits(value)


def _name(algorithm: str, modelled: bool) -> str:
    return algorithm + " (modelled)" * modelled


def _rates(title: str, rows: list[dict[str, Any]]) -> Table:
    headers = ["algorithm", "transport", "software", "queries/s", "for one core (computed)"]
    headers += ["CPU us/query", "sidecar's CPU us/query", "note"]
    table = Table(title, headers, 3)
    for row in rows:
        notes = [row["status"].upper(), table.footnote(row["reason"])] if row["reason"] else []
        notes += [f"{row[key]:,} {key}" for key in ("failed", "drops") if row[key]]
        notes += [f"{percent(row['fallbackShare'], 0)} fell back"] * bool(row["fallbackShare"])
        rate = "at least " * (row["saturated"] is False) + _rough(row["perSecond"])
        costs = (row[key] for key in ("perCoreSecond", "productCpuUs", "sidecarCpuUs"))
        names = _name(row["algorithm"], row["modelled"]), row["transport"], row["software"]
        table.add(*names, rate, *map(_rough, costs), " ".join(notes), status=row["status"])
    table.notes.append(
        '"At least" marks a program that had time to spare: the client or other work set the rate.'
    )
    return drop_empty_columns(table, 3)


def _ratio(passes: dict[str, list[Pass]]) -> str:
    """Within each round, since the machine's speed drifts."""
    pairs = zip(passes[UDP_THEN_TCP], passes[UDP], strict=True)
    ratios = [tcp.product_cpu_us / udp.product_cpu_us for tcp, udp in pairs]
    return f"{median(ratios):.1f}" + f" ({min(ratios):.1f} to {max(ratios):.1f})" * (
        len(ratios) > 1
    )


def _ratios(cases: list[Case]) -> Table:
    headers = ["algorithm", "server", f"at {LIGHT_RATE:,} a second", "flat out", "SIDN Labs"]
    table = Table("CPU when every query is asked again over TCP, over that of UDP", headers, 2)
    for case in cases:
        names = _name(case.algorithm, case.modelled), case.software
        theirs = number(SIDN_LABS.get(case.software), ".1f")
        table.add(*names, _ratio(case.light), _ratio(case.flat_out), theirs)
    table.notes.append("SIDN Labs replayed .nl's traffic at its own pace, between two machines.")
    return table


def view(study: Throughput) -> Document:
    rows = list(_rows(study.cases))
    parts: list[Table | Plot] = [
        _rates(title, own)
        for part, title in _TITLES.items()
        if (own := [row for row in rows if (row["part"], row["load"]) == (part, "flat out")])
    ]
    if compared := [case for case in study.cases if case.light]:
        parts.insert(1, _ratios(compared))
    machine = study.environment
    about = (
        f"On {machine.cores} cores of {machine.cpu or 'an unknown CPU'}, which the client shares. "
        f"It keeps {IN_FLIGHT} queries in flight, or {FEW_IN_FLIGHT} where each opens a "
        "connection, over links with no delay."
    )
    return Document("Highest rates", [about], parts, rows)
