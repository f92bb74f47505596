"""The recommendation as tables and a plot: the ranking, the bill and the rollover."""

import shlex
from collections.abc import Callable
from typing import TYPE_CHECKING, cast

from pqdns.plan.trust import Protection
from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import PROTECTS, percent
from pqdns.studies.report import wording
from pqdns.studies.report.estimates import IDLE_COST, TIE_MS
from pqdns.studies.report.evidence import Estimate, Search
from pqdns.studies.report.limits import MATURITIES, ReportLimits
from pqdns.studies.report.ranking import Option, Recommendation
from pqdns.studies.report.results import Report, Verdict
from pqdns.studies.sizes.results import SAFE_UDP
from pqdns.studies.sizes.views import marked
from pqdns.text import counted

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SHORT = {
    "addedMs": "wait",
    "failedPercent": "failures",
    "signingSeconds": "signing",
    "zoneMb": "size",
    "serverCores": "cores",
    "protection": "protection",
    "deployable": "maturity",
}
#: The bill's items: each one's name in a sentence and in a heading, its figure, and its spelling.
BILL: list[tuple[str, str, Callable[[Option], float | None], Callable[[float], str]]] = [
    ("Signed zone file", "zone file", lambda o: o.zone_mb, wording.size),
    ("Memory of each server", "memory", lambda o: o.memory_mb, wording.size),
    ("Signing it all, on one core", "signing", lambda o: o.signing_seconds, wording.duration),
    (
        "Outgoing Mbit/s",
        "Mbit/s",
        lambda o: o.load.mbit_per_second if o.load else None,
        wording.figure,
    ),
    (
        "New TCP connections a second",
        "TCP a second",
        lambda o: o.load.connections_per_second if o.load else None,
        wording.figure,
    ),
    (
        "Server cores, at most",
        "cores",
        lambda o: o.load.cores.value if o.load else None,
        wording.figure,
    ),
]


def ranked_options(found: Recommendation) -> list[Option]:
    return [option for option in found.options if option.rank]


def short_name(option: Option, found: Recommendation) -> str:
    return f"{option.algorithm}, {option.transport}" + " (in use)" * (option.id == found.today)


def interval(estimate: Estimate | None, spell: Callable[[float], str]) -> str:
    if estimate is None:
        return MISSING
    ends = f" ({spell(estimate.low)} to {spell(estimate.high)})"
    return spell(estimate.value) + ends * (estimate.low != estimate.high)


def limits_in_words(limits: ReportLimits) -> str:
    amounts = [wording.amount(field, getattr(limits, field)) for field in wording.AMOUNT_FIELDS]
    ready = {"today": "Only what is deployable today counts", "draft": "Research does not count"}
    return (
        f"The limits: at most {wording.listed(amounts, most=len(amounts))}. It must protect "
        f"{PROTECTS[cast(Protection, limits.protection)]}. "
        f"{ready.get(limits.deployable, 'Drafts and research count too')}. "
        f"{wording.percent(limits.firewalled_percent)} of look-ups are assumed to come from "
        "resolvers that cannot use TCP."
    )


def ranking(found: Recommendation) -> Table:
    headers = ["rank", "option", "maturity", "protects", "limits broken"]
    table = Table("The ranking", [*headers, "added ms: median", "added ms: p95", "failed %"], 5)
    options = ranked_options(found)
    for option in options:
        tied = sum(other.rank == option.rank for other in options) > 1
        keys = dict.fromkeys([*option.breaks, *option.too_close])
        table.add(
            f"{option.rank}{'=' * tied}",
            short_name(option, found),
            option.deployable,
            PROTECTS[option.protection],
            ", ".join(_SHORT[key] + "?" * (key in option.too_close) for key in keys) or "none",
            f"{option.added_median_ms:z,.0f}",
            interval(option.added_p95_ms, "{:z,.0f}".format),
            interval(option.failed_percent, "{:.1f}".format),
        )
    table.notes += [
        "Options within the limits come first: the more mature, and then the faster. The rest "
        'follow by how near they come. "=" marks a tie, and "?" a limit that lies within the 95% '
        "interval, which is in brackets. One option is faster than another only if it is so by "
        f"{TIE_MS} ms on the same paths, with that confidence.",
        '"Added" is how much longer a look-up took than the same one today. "native" is UDP and '
        "TCP as resolvers use them now.",
    ]
    return table


def bill(found: Recommendation) -> Table:
    title = f"The bill at {wording.figure(found.queries_per_second)} queries a second"
    table = Table(title, ["option", *(heading for _, heading, _, _ in BILL)], 1)
    for option in ranked_options(found):
        figures = ((read(option), spell) for _, _, read, spell in BILL)
        table.add(short_name(option, found), *(MISSING if v is None else f(v) for v, f in figures))
    table.notes += [
        "All of it is extrapolated. The file and Knot DNS's memory were measured on the whole zone "
        "with ECDSA P-256, and the difference in keys and signatures was added, with each ladder "
        "stored once. Signing is the zone's signatures over this machine's rate.",
        "The last three scale the replays' cost of a query to your rate, for all your servers "
        "together, with nothing spare for peaks or attacks. Cores include any sidecar, and are "
        f"an upper estimate: these servers were nearly idle, and a busy one may take {IDLE_COST} "
        "times less for each query.",
    ]
    return table


def unranked(found: Recommendation) -> Table:
    table = Table("Not ranked", ["options", "why"], 2)
    groups: dict[tuple[str, str], list[str]] = {}
    for option in (own for own in found.options if not own.rank):
        why = " ".join(option.reasons)
        groups.setdefault((option.algorithm, why), []).append(option.transport)
    for (algorithm, why), transports in groups.items():
        table.add(algorithm + f" with {', '.join(transports)}" * (transports != ["native"]), why)
    return table


def verdict_of(report: Report, option: Option) -> Verdict:
    return next(verdict for verdict in report.algorithms if verdict.algorithm == option.algorithm)


def rollover(report: Report, found: Recommendation) -> Table:
    headers = ["algorithm", "keys", "largest other answer", "off UDP", "zone file"]
    table = Table(f"The rollover from {report.current}", headers, 1)
    verdicts = (verdict_of(report, option) for option in ranked_options(found) or found.options)
    for verdict in {verdict.algorithm: verdict for verdict in verdicts}.values():
        for row in verdict.rollover.forms() if verdict.rollover else ():
            table.add(
                row.label,
                marked(row.keys_with_cookie),
                marked(row.worst_case),
                percent((row.traffic or row.zone).leaves_udp),
                wording.size((verdict.cost.rollover_zone_bytes or 0) / 1e6),
            )
    table.notes.append(
        "To change algorithm (RFC 6781): add the new signatures, then the new keys, have the "
        "parent replace the DS, and remove the old keys and then their signatures, waiting for "
        "caches to expire between steps. Meanwhile the zone carries both, and is no safer than "
        "today until the old DS and keys have gone. These are its largest answers then, in bytes. "
        f"A star marks one over {SAFE_UDP}, which leaves UDP."
    )
    return table


def method(search: Search) -> list[str]:
    said = [*search.assumptions, *(f"Warning: {warning}" for warning in search.warnings)]
    if sound := [cell for cell in search.cells if cell.status == "ok"]:
        draws = max(cell.draw for cell in sound)
        said.append(
            f"{counted(sum(cell.lookups for cell in sound), 'look-up')} went through "
            f"{wording.listed(list(search.resolvers.values()))}, which count alike, in "
            f"{counted(len(sound), 'cell')} and up to {counted(draws, 'draw')} of paths. They "
            "asked modelled copies of the zone, with its kinds and sizes of answer, each on the "
            "path of one resolver. A later visit follows the first within seconds, so a resolver "
            "that keeps connections still has one. The zones above and below had no delay, and "
            "stayed on ECDSA P-256."
        )
    return said


def command(report: Report, found: Recommendation) -> str:
    limits = found.limits.model_dump(exclude_defaults=True, by_alias=False)
    flags = (
        (f"--{name.replace('_', '-')}", value if isinstance(value, str) else f"{value:.12g}")
        for name, value in limits.items()
    )
    return shlex.join([*(report.command or ()), *(word for flag in flags for word in flag)])


def draw(found: Recommendation) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

    from pqdns.report.plot_style import ALARM, looks

    options, style = ranked_options(found), looks(["draft", "research", "today"])
    figure = Figure(figsize=(8, 1.3 + 0.23 * len(options)))
    wait, failed = figure.subplots(1, 2, sharey=True, width_ratios=[2, 1])
    for axes, field, most, title in (
        (wait, "added_p95_ms", found.limits.added_ms, "Added wait at the 95th percentile, ms"),
        (failed, "failed_percent", found.limits.failed_percent, "Look-ups that fail, %"),
    ):
        estimates: list[Estimate] = [getattr(option, field) for option in options]
        for n, (option, own) in enumerate(zip(options, estimates, strict=True)):
            colour, marker = style[option.deployable]
            axes.plot([own.low, own.high], [n, n], color=colour, linewidth=1.2)
            axes.plot(own.value, n, marker, color=colour, markersize=5, clip_on=False)
        # A limit far beyond every option would squash them all.
        if most <= 4 * max(own.high for own in estimates):
            axes.axvline(most, color=ALARM, linewidth=0.8, linestyle="--")
        axes.set(xlabel=title, xlim=(min(0, *(own.low for own in estimates)), None))
        axes.grid(axis="y")
    wait.set_yticks(range(len(options)), [f"{o.rank}. {short_name(o, found)}" for o in options])
    wait.set_ylim(len(options) - 0.5, -0.5)
    marks = [Line2D([], [], color=style[m][0], marker=style[m][1], label=m) for m in MATURITIES]
    marks.append(Line2D([], [], color=ALARM, linewidth=0.8, linestyle="--", label="your limit"))
    figure.legend(handles=marks, loc="outside upper center", ncols=len(marks))
    return figure
