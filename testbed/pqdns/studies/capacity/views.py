"""The tables and plots of `pqdns capacity`."""

from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING

from pqdns.report.rows import MISSING, Table
from pqdns.report.tables import number, percent
from pqdns.studies.capacity.fit import STAGES, TOLERANCE
from pqdns.studies.capacity.model import KSK_SHARE, NAMES
from pqdns.studies.capacity.results import Capacity, Fit, Need
from pqdns.studies.document import Document, Plot
from pqdns.text import significant

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_SOURCES = {
    "library": "this machine",
    "resolver": "the run's resolver",
    "thesis": "the thesis, 2015",
    "given": "given",
}
_ONE_LOAD = (
    "The replay has one load, so each line is held to the origin. Cells whose outgoing queries "
    "differ twofold get intercepts too."
)
LIBRARY_RATES = (
    "This machine's rates are the libraries' own, on one core. A resolver may verify classical "
    "signatures more slowly, with its own library; `pqdns bench` measures that."
)


def view(result: Capacity) -> Document:
    source = f"the published parameters of SURFnet's resolver {result.profile}"
    if result.fit:
        source = f"parameters fitted to the run {result.fit.run} ({', '.join(result.fit.cells)})"
    signed = "as many domains signed as when it was measured"
    if result.signed_share is not None:
        signed = f"{result.signed_share * 100:g}% of domains signed ({result.adoption})"
    paragraphs = [
        _to_budget(result),
        f"Modelled: {result.validations_per_second:,.2f} validations a second at "
        f"{result.queries_per_second:,.2f} outgoing queries a second, with {signed}, so that "
        f"{percent(result.signed_response_share)} of responses have signatures.",
        f"This is Hageman's model (2015), with {source}. It counts verification alone: a "
        "resolver's other work, and the TCP that large answers bring, come on top.",
    ]
    if result.keys == "combined":
        paragraphs.append(
            "Combined keys save nothing here, since a fit follows the run's own keys. Fit a replay "
            "with combined keys to see what its resolver saves."
            if result.fit
            else f"Combined keys save {KSK_SHARE:.2%} here, as the thesis assumes of Unbound."
        )
    if result.fit and not result.fit.accepted:
        paragraphs.insert(0, _rejection(result.fit))
    parts: list[Table | Plot] = [
        Plot("Cores needed, and validations as more domains are signed", partial(_draw, result)),
        _needs(result),
        _premises(result),
        _adoption(result),
        _parameters(result),
    ]
    if result.fit:
        parts.append(Plot("The fit", partial(_draw_fit, result, result.fit)))
    if result.checks:
        parts.append(_checks(result))
    shared = result.model_dump(
        include={"queries_per_second", "signed_share", "adoption", "keys", "validations_per_second"}
    )
    rows = [need.model_dump() | shared for need in result.algorithms]
    return Document("Resolver capacity (modelled)", paragraphs, parts, rows)


def _to_budget(result: Capacity) -> str:
    """For the algorithm that has a draft for DNSSEC, if it is among them."""
    needs = [need for need in result.algorithms if need.budget_cores is not None]
    need = next((own for own in needs if own.algorithm == "ml-dsa-44"), needs[0])
    return (
        f"To budget: {significant(need.budget_cores or 0)} cores for validation with "
        f"{need.label}, where clients send {result.national.client_queries_per_second:,.0f} "
        f"queries a second. That is modelled, and keeps the cores {result.budget.utilisation:.0%} "
        "busy."
    )


def _premises(result: Capacity) -> Table:
    budget, national = result.budget, result.national
    source = "the run" if result.fit else f"{result.profile} in 2015"
    title = f"From {national.client_queries_per_second:,.0f} queries a second to validations"
    table = Table(title, ["premises", "cache hits", "validations a miss", "a second"], 1)
    for name, own in (("the budget's", budget), (f"those of {source}", national)):
        misses = national.client_queries_per_second * (1 - own.cache_hit_ratio)
        each = significant(own.validations_per_second / misses) if misses else MISSING
        table.add(name, percent(own.cache_hit_ratio), each, f"{own.validations_per_second:,.0f}")
    per_miss = "as counted in the run" if result.fit else "a first visit's: DS, keys and answer"
    unfit = "few zones were signed then, and under a fifth of the signatures were validated"
    unfit = "a short replay's cache is nearly empty" if result.fit else unfit
    table.notes.append(
        f"The budget has a busy resolver's cache, and {percent(budget.signed_share, 0)} of misses "
        f"in signed zones, each with {budget.validations_per_miss:.3g} validations ({per_miss}). "
        f"The second row is no guide for a plan, since {unfit}."
    )
    return table


def _check(fit: Fit) -> str:
    part = "the highest load" if fit.held_out_by == "load" else "the end of each round"
    return (
        f"fitted without {part}, the model misses that part's validations by "
        f"{fit.held_out_error:+z.1%}. Fitted to all, it misses their total by {fit.bias:+z.1%}."
    )


def _rejection(fit: Fit) -> str:
    advice = {
        "load": "The resolver does other work at that load; fit those cells alone, with --cell.",
        "time": "The replay had not settled, or has too few queries; replay longer traffic.",
    }
    return f"REJECTED, so rely on no figure below: {_check(fit)} {advice[fit.held_out_by]}"


def _needs(result: Capacity) -> Table:
    headers = ["algorithm", "rate from", "verifications a second", "cores needed", "tipping point"]
    table = Table("Cores for validation (modelled)", [*headers, "cores to budget"], 2)
    for need in result.algorithms:
        table.add(
            need.label,
            "modelled" if need.modelled else _SOURCES[need.source],
            f"{need.verifications_per_second:,.0f}",
            significant(need.cores),
            number(need.tipping_point, ",.1f"),
            MISSING if need.budget_cores is None else significant(need.budget_cores),
        )
    cores = "one core" if result.cores == 1 else f"{result.cores} cores"
    table.notes += [
        f"The tipping point is the outgoing queries a second at which validation fills {cores}.",
        '"Cores needed" are for the outgoing queries above, and "to budget" for the clients.',
        *[LIBRARY_RATES] * any(need.source == "library" for need in result.algorithms),
    ]
    return table


def _adoption(result: Capacity) -> Table:
    headers = ["domains signed", "uniform", "popular first"]
    table = Table("Validations a second as more domains are signed (modelled)", headers, 0)
    for step in result.adoption_curve:
        table.add(f"{step.signed_share:.0%}", f"{step.uniform:,.1f}", f"{step.popular_first:,.1f}")
    table.notes.append(
        "Popularity is that of the run's outgoing queries. The root and the TLDs stay signed. Far "
        "from the run's own share this is rough; a replay with `zones.signedShare` measures it."
        if result.exponent is None
        else f"Popularity follows Zipf's law, with exponent {result.exponent:g} over {NAMES:,} "
        "names, since the thesis gives its own curve only as a picture."
    )
    return table


def _parameters(result: Capacity) -> Table:
    table = Table("Parameters", ["from", "to", "slope", "intercept"], 2)
    lines = [*result.parameters.lines, result.parameters.whole()]
    for ends, line in zip([*pairwise(STAGES), (STAGES[0], STAGES[-1])], lines, strict=True):
        table.add(*ends, f"{line.slope:.3f}", f"{line.intercept:z.3f}")
    if fit := result.fit:
        loads = [point.queries_per_second for point in fit.points]
        table.notes += [
            f"{'Lines' if fit.through_origin else 'Theil-Sen lines'} through {len(loads)} "
            f"intervals, at {min(loads):,.0f} to {max(loads):,.0f} outgoing queries a second. A "
            "truncation and its retry count as one query.",
            *[_ONE_LOAD] * fit.through_origin,
            f"The check: {_check(fit)} The fit is {'accepted' if fit.accepted else 'rejected'}, "
            f"since each must be within {TOLERANCE:.0%}.",
        ]
    return table


def _checks(result: Capacity) -> Table:
    headers = ["cell", "cache hits", "outgoing queries", "counted validations", "predicted"]
    headers += ["error", "note"]
    table = Table(f"Against the run {result.checks[0].run}, a second", headers, 1)
    for check in result.checks:
        rates = (check.queries_per_second, check.counted, check.predicted)
        other = "the parameters are from other traffic or another set-up"
        note = "" if check.same_setup else table.footnote(other)
        figures = [*(f"{rate:,.1f}" for rate in rates), number(check.error, "+z.1%")]
        table.add(check.cell, percent(check.cache_hit_ratio), *figures, note)
    return table


def _name(need: Need) -> str:
    return need.label if need.source == "library" else f"{need.label} ({_SOURCES[need.source]})"


def _draw(result: Capacity) -> "Figure":
    from matplotlib.figure import Figure
    from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

    from pqdns.report.plot_style import ALARM, looks

    needs = result.algorithms
    figure = Figure(figsize=(10, max(3, 1 + 0.25 * len(needs))))
    cores, curve = figure.subplots(1, 2)
    style = looks(["uniform", "popular first"])
    cores.scatter([need.cores for need in needs], range(len(needs)), color=style["uniform"][0])
    cores.axvline(result.cores, color=ALARM, linewidth=0.7, linestyle="--")
    cores.set(xscale="log", xlabel="Cores needed (modelled)", ylim=(len(needs) - 0.5, -0.5))
    cores.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    cores.xaxis.set_minor_formatter(NullFormatter())
    cores.set_yticks(range(len(needs)), map(_name, needs))
    cores.grid(axis="y")
    steps = result.adoption_curve
    for name, (colour, marker) in style.items():
        values = [getattr(step, name.replace(" ", "_")) for step in steps]
        shares = [step.signed_share for step in steps]
        curve.plot(shares, values, color=colour, marker=marker, markersize=4, label=name)
    curve.set(xlabel="Domains signed", ylabel="Validations a second (modelled)", ylim=(0, None))
    curve.xaxis.set_major_formatter(PercentFormatter(1))
    curve.grid()
    curve.legend(loc="lower right")
    return figure


def _draw_fit(result: Capacity, fit: Fit) -> "Figure":
    from matplotlib.figure import Figure

    from pqdns.report.plot_style import ALARM, looks

    figure = Figure(figsize=(6.5, 4))
    axes = figure.subplots()
    loads = {
        "the rest": [p for p in fit.points if not p.held_out],
        f"held out by {fit.held_out_by}": [p for p in fit.points if p.held_out],
    }
    for name, (colour, marker) in looks(list(loads)).items():
        x = [point.queries_per_second for point in loads[name]]
        y = [point.validations_per_second for point in loads[name]]
        axes.scatter(x, y, s=14, color=colour, marker=marker, label=name)
    if checks := result.checks:
        x, y = [c.queries_per_second for c in checks], [c.counted for c in checks]
        axes.scatter(x, y, s=70, color=ALARM, marker="*", label="the other run", zorder=3)
    ends = [0, axes.get_xlim()[1]]
    axes.plot(ends, list(map(result.parameters.whole(), ends)), "k", linewidth=0.8, label="model")
    axes.set(xlabel="Outgoing queries a second", ylabel="Validations a second")
    axes.set(xlim=ends, ylim=(0, None))
    axes.grid()
    axes.legend()
    return figure
