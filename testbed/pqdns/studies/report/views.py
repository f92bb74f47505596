"""The operator's report as a document."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from pqdns.analysis.notes import BUSY
from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import (
    FORGEABLE,
    PROTECTS,
    PROTECTS_NOTE,
    drop_empty_columns,
    number,
    percent,
)
from pqdns.runs.records import Status
from pqdns.studies.capacity.model import PEAK_QUERIES
from pqdns.studies.capacity.views import LIBRARY_RATES
from pqdns.studies.document import Document, Plot
from pqdns.studies.report import decision, page
from pqdns.studies.report.lookups import OTHER_ZONES
from pqdns.studies.report.results import NeedsTcp, Report, Verdict, Wait
from pqdns.studies.report.study import PROFILE, needs_tcp
from pqdns.studies.sizes.results import INITIAL_WINDOW, SAFE_UDP, Row
from pqdns.studies.sizes.views import (
    WORST,
    caveats,
    marked,
    scope,
    size_table,
    worst_case,
    zone_name,
)
from pqdns.text import significant
from pqdns.transports import TRANSPORTS

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_NEEDS_TCP: dict[NeedsTcp, str] = {
    "none": "Every ordinary answer stays on UDP with",
    "keys": "Only the keys, which resolvers cache, need TCP with",
    "worst-case": "Apart from the keys, typical answers fit but the worst case needs TCP with",
    "some": "Some everyday answers need TCP with",
    "most": "Most answers need TCP with",
    "unsendable": "Some answers are too large to send at all with",
}


def view(report: Report) -> Document:
    survey = report.survey
    paragraphs = [
        _premises(report),
        *_summary(report),
        f"{PROTECTS_NOTE} It holds only once the zones above are post-quantum too.",
        *caveats(verdict.algorithm for verdict in report.algorithms),
        *(f"Warning: {warning}" for warning in survey.warnings),
    ]
    if any(verdict.modelled for verdict in report.algorithms):
        paragraphs.append(
            "A modelled algorithm is a stand-in with the real one's sizes and a set verification "
            "time. It has no signing speed."
        )
    timed = any(verdict.first_visit for verdict in report.algorithms)
    rows_of_sizes = [row for verdict in report.algorithms for row in verdict.sizes.forms()]
    parts: list[Table | Plot] = [
        Plot("What fits, what signing costs, and what users wait", partial(_draw, report)),
        _fits(report),
        size_table("Bytes in each shape of answer", rows_of_sizes, False),
        _costs(report),
        *([_waits(report)] if timed else []),
        _standing(report),
    ]
    for part in parts:
        if isinstance(part, Table):
            _add_protection(part, report.algorithms)
    rows = list(map(_flat, report.algorithms))
    title = f"Post-quantum DNSSEC for {zone_name(survey)}"
    search, found = report.search, report.recommendation
    assert search and found
    answer = [found.headline, *found.remarks, *(change.sentence for change in found.would_change)]
    answer += [decision.limits_in_words(found.limits), *decision.method(search)]
    ranking: list[Table | Plot] = []
    if found.outcome != "unmeasured":
        plot = Plot("Each option's added wait and failures", partial(decision.draw, found))
        ranking = [plot, decision.ranking(found), decision.bill(found)]
    ranking += (t for t in (decision.unranked(found), decision.rollover(report, found)) if t.rows)
    own_page = partial(page.render, title, report, search, found, paragraphs, parts)
    return Document(
        title, [paragraphs[0], *answer, *paragraphs[1:]], [*ranking, *parts], rows, page=own_page
    )


def _add_protection(table: Table, verdicts: list[Verdict]) -> None:
    """To a table with a row for each, or for each form of its sizes."""
    table.headers.insert(1, "protects")
    table.text_columns += 1
    if len(table.rows) > len(verdicts):
        verdicts = [verdict for verdict in verdicts for _ in verdict.sizes.forms()]
    for row, verdict in zip(table.rows, verdicts, strict=True):
        row.insert(1, PROTECTS[verdict.protection])


def _off_udp(row: Row) -> float:
    return (row.traffic or row.zone).leaves_udp


def _premises(report: Report) -> str:
    survey, found = report.survey, report.survey.signed_with
    used = f"{survey.setups[report.denial]} and {survey.setups[report.keys]}"
    whose = " (pqdns's example zone)" * survey.example
    if not found:
        return (
            f"For {zone_name(survey)}{whose}, which is not signed. Each algorithm gets {used}, and "
            f"today's is taken to be {report.current}."
        )
    if report.as_signed:
        taken = f"That is taken as today's set-up, and each algorithm gets {used}."
    else:
        taken = f"As you asked, each algorithm gets {used}, and today's is {report.current}."
    return f"For {zone_name(survey)}. {found.description} {taken}"


def _truncated(row: Row) -> list[str]:
    shapes = [shape for shape, answer in row.answers.items() if answer.truncated_with_cookie]
    if len(shapes) == len(row.answers):
        return ["all"]
    return shapes + [WORST] * (row.worst_case.truncated and shapes in ([], ["DNSKEY"]))


def _summary(report: Report) -> list[str]:
    groups: dict[NeedsTcp, list[str]] = {need: [] for need in _NEEDS_TCP}
    for verdict in report.algorithms:
        if verdict.post_quantum:
            for row in verdict.sizes.forms():
                groups[needs_tcp(row)].append(row.label)
    said = [f"{_NEEDS_TCP[need]} {', '.join(labels)}." for need, labels in groups.items() if labels]
    return [" ".join(said)] if said else []


def _fits(report: Report) -> Table:
    headers = ["algorithm", "shapes that need TCP", "worst case", "zone off UDP", "traffic off UDP"]
    table = Table("What fits", [*headers, "in rollover", "over window"], 2)
    for verdict, row in ((v, row) for v in report.algorithms for row in v.sizes.forms()):
        rollover = verdict.rollover
        if rollover and row is not verdict.sizes:
            rollover = rollover.with_sigtag
        table.add(
            row.label,
            ", ".join(_truncated(row)) or "none",
            marked(row.worst_case),
            percent(row.zone.leaves_udp),
            percent(row.traffic.leaves_udp) if row.traffic else MISSING,
            percent(_off_udp(rollover)) if rollover else MISSING,
            percent((row.traffic or row.zone).over[INITIAL_WINDOW]),
        )
    basis = "traffic" if report.survey.traffic else "zone"
    table.notes += [
        f"{worst_case(report.survey)} So does each shape in this table.",
        *scope(report.survey),
        f'"In rollover" is the {basis}\'s share over {SAFE_UDP} bytes while the zone is signed '
        f'with {report.current} too. "Over window" is its share past TCP\'s '
        "initial window, which waits one more round trip.",
    ]
    return drop_empty_columns(table, 4)


def _costs(report: Report) -> Table:
    signing = ["signatures a second", "zone CPU s", "signatures kB"]
    validating = ["verifications a second", "answer CPU ms", "resolver cores", "tipping point"]
    table = Table("What it costs to sign and validate", ["algorithm", *signing, *validating], 1)
    for verdict in report.algorithms:
        cost = verdict.cost
        figures = (
            *(cost.signatures_per_second, cost.signing_cpu_seconds, cost.signature_bytes / 1000),
            *(cost.verifications_per_second, cost.answer_cpu_ms, cost.resolver_cores),
            cost.resolver_tipping_point,
        )
        table.add(verdict.label, *(MISSING if f is None else significant(f) for f in figures))
    table.notes += [
        f"The zone has {report.survey.signed_rrsets[report.denial]:,} RRsets to sign. Its CPU time "
        "is their signatures over the measured rate, and an average answer's is found likewise.",
        f"Resolver cores are modelled: Hageman's {PROFILE} resolver at {PEAK_QUERIES:,.0f} "
        "outgoing queries a second, if every zone used the algorithm. At the tipping point, in "
        "those queries a second, validation fills one core.",
        f"{LIBRARY_RATES} The CPU is {report.cpu or 'unknown'}.",
    ]
    return table


def _waits(report: Report) -> Table:
    headers = ["first visit ms", "added ms", "round trips"]
    headers += ["later visit ms", "added ms", "round trips", "fell back", "note"]
    table = Table("Single look-ups on even links", ["algorithm", *headers], 1)
    # Those with no sidecar at the server are ordinary TCP already.
    can_fall_back = TRANSPORTS[report.transport].server_sidecar
    for verdict in report.algorithms:
        waits = [verdict.first_visit, verdict.later_visit]
        troubles = [wait.status for wait in waits if wait and wait.status != "ok"]
        notes = [text for wait in waits if wait for text in _remarks(wait)]
        marks = dict.fromkeys([*map(str.upper, troubles), *map(table.footnote, notes)])
        figures = (
            number(getattr(wait, key, None), spec)
            for wait in waits
            for key, spec in (("median_ms", ".1f"), ("added_ms", "+z.1f"), ("round_trips", "g"))
        )
        shares = [w.fallback_share for w in waits if w and w.fallback_share is not None]
        fell_back = percent(max(shares)) if shares and can_fall_back else MISSING
        status: Status = next(iter(troubles), "ok")
        table.add(verdict.label, *figures, fell_back, " ".join(marks), status=status)
    later = " On a later visit it has the zone's keys, but not the name."
    table.notes.append(
        "Medians of real look-ups through Knot Resolver, each a cache miss, with "
        f"{report.delay_ms:g} ms each way on every link, large answers by {report.transport}, and "
        f"the other zones on {OTHER_ZONES}. "
        "On a first visit the resolver has nothing cached."
        f"{later * any(v.later_visit for v in report.algorithms)} A cached answer waits no longer "
        "than today."
    )
    if can_fall_back:
        table.notes.append(
            f'"Fell back" is the share of exchanges that left {report.transport} for ordinary TCP, '
            "on the visit that had more."
        )
    return drop_empty_columns(table, 2)


def _remarks(wait: Wait) -> list[str]:
    failed = [f"{wait.failed} of {wait.lookups} look-ups failed"] * bool(wait.failed)
    return [text for text in (wait.reason, *failed, *wait.notes) if text]


def _standing(report: Report) -> Table:
    table = Table("Standing", ["algorithm", "status", "NIST level"], 2)
    for verdict in report.algorithms:
        table.add(verdict.label, verdict.status, number(verdict.security_level, "d"))
    return table


def _flat(verdict: Verdict) -> dict[str, Any]:
    row, rollover = verdict.sizes, verdict.rollover
    flat = verdict.model_dump(
        include={"algorithm", "modelled", "protection", "security_level", "status"}
    )
    flat |= {f"bytes{shape[0].upper()}{shape[1:]}": a.bytes for shape, a in row.answers.items()}
    flat |= {
        "bytesWorstCase": row.worst_case.bytes,
        "needsTcp": verdict.needs_tcp,
        "zoneLeavesUdp": row.zone.leaves_udp,
        "trafficLeavesUdp": row.traffic and row.traffic.leaves_udp,
        "rolloverLeavesUdp": rollover and _off_udp(rollover),
        **verdict.cost.model_dump(),
    }
    for name, wait in (("firstVisit", verdict.first_visit), ("laterVisit", verdict.later_visit)):
        if wait:
            flat |= {f"{name}Ms": wait.median_ms, f"{name}Failed": wait.failed}
            flat |= {f"{name}Status": wait.status, f"{name}FallbackShare": wait.fallback_share}
    return flat


def _draw(report: Report) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, NullLocator, PercentFormatter

    from pqdns.report.plot_style import looks

    verdicts = report.algorithms
    basis = "Traffic" if report.survey.traffic else "Zone's answers"
    panels: dict[str, tuple[Callable[[Verdict], float | None], Callable[[float], str]]] = {
        f"{basis}\noff UDP": (lambda v: _off_udp(v.sizes), percent),
        "CPU seconds\nto sign the zone": (lambda v: v.cost.signing_cpu_seconds, significant),
        "CPU ms to\nvalidate an answer": (lambda v: v.cost.answer_cpu_ms, significant),
    }
    if any(verdict.first_visit for verdict in verdicts):
        busy = any(BUSY in v.first_visit.notes for v in verdicts if v.first_visit)
        panels["First visit, ms" + "\n(busy machine)" * busy] = (
            lambda v: v.first_visit.median_ms if v.first_visit else None,
            significant,
        )
    figure = Figure(figsize=(1.5 + 2.5 * len(panels), 1.1 + 0.27 * len(verdicts)))
    every = figure.subplots(1, len(panels), sharey=True)
    colour = looks(["any"])["any"][0]
    for axes, (title, (read, spell)) in zip(every, panels.items(), strict=True):
        known = {n: value for n, v in enumerate(verdicts) if (value := read(v)) is not None}
        if title.startswith("CPU") and any(known.values()):
            # On a logarithmic axis the length of a bar would mean nothing.
            axes.scatter(list(known.values()), list(known), color=colour, s=18)
            axes.set_xscale("log")
            axes.set_xlim(min(filter(None, known.values())) / 3, max(known.values()) * 30)
            axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.locator_params(axis="x", numticks=4)
        else:
            axes.barh(list(known), list(known.values()), color=colour, height=0.6)
            axes.margins(x=0.25)
        for n in range(len(verdicts)):
            text, at = (
                (spell(known[n]), known[n]) if n in known else ("unknown", axes.get_xlim()[0])
            )
            axes.annotate(text, (at, n), (5, 0), textcoords="offset points", va="center", size=8)
        axes.set_title(title)
    every[0].set(xlim=(0, 1.3), xticks=[0, 0.5, 1], ylim=(len(verdicts) - 0.5, -0.5))
    every[0].xaxis.set_major_formatter(PercentFormatter(1))
    labels = (", ".join(filter(None, [v.label, FORGEABLE.get(v.protection)])) for v in verdicts)
    every[0].set_yticks(range(len(verdicts)), list(labels))
    return figure
