"""The report as one HTML file: the answer on its first page, and then the evidence."""

from dataclasses import dataclass

from pqdns.report import documents
from pqdns.report.rows import MISSING, Table
from pqdns.studies.document import Plot
from pqdns.studies.report import decision, wording
from pqdns.studies.report.evidence import Search
from pqdns.studies.report.ranking import Option, Recommendation, readier
from pqdns.studies.report.results import Report


@dataclass(frozen=True)
class Figure:
    number: str
    meaning: str


def _figures(best: Option, today: Option) -> list[Figure]:
    wait, failed = best.added_p95_ms, best.failed_percent
    assert wait and failed and best.load and today.load
    times = best.load.mbit_per_second / today.load.mbit_per_second
    return [
        Figure(
            wording.milliseconds(wait.value),
            "is the most that 19 in 20 look-ups wait longer than today. It could be from "
            f"{wait.low:z,.0f} to {wait.high:z,.0f} ms.",
        ),
        Figure(
            f"{failed.value:.1f}%",
            "of look-ups fail that succeed today. It could be from "
            f"{failed.low:.1f} to {failed.high:.1f}%.",
        ),
        Figure(f"{times:.1f} times", "today's traffic leaves your servers."),
    ]


def _against_today(options: list[Option]) -> list[tuple[str, list[str]]]:
    return [
        (name, [MISSING if (value := read(own)) is None else spell(value) for own in options])
        for name, _, read, spell in decision.BILL
    ]


def render(
    title: str,
    report: Report,
    search: Search,
    found: Recommendation,
    premises: list[str],
    appendix: list[Table | Plot],
) -> str:
    ranked = decision.ranked_options(found)
    today = next(option for option in found.options if option.id == found.today)
    answered = found.outcome != "unmeasured"
    shown = [today, ranked[0], readier(found.options)] if answered else []
    compared = list({option.id: option for option in shown if option}.values())
    plot = Plot("Each option's added wait and failures", lambda: decision.draw(found))
    return documents.template("decision.html.j2").render(
        title=title,
        report=report,
        search=search,
        found=found,
        ranked=ranked,
        anchors={option.id: f"cells-{n}" for n, option in enumerate(found.options)},
        figures=_figures(ranked[0], today) if answered else [],
        compared=compared,
        against_today=_against_today(compared),
        rate=wording.figure(found.queries_per_second),
        limits=decision.limits_in_words(found.limits),
        plot=plot.image() if answered else None,
        ranking=decision.ranking(found),
        bill=decision.bill(found),
        unranked=decision.unranked(found),
        rollover=decision.rollover(report, found),
        method=[*premises, *decision.method(search)],
        appendix=[part.image() if isinstance(part, Plot) else part for part in appendix],
        command=decision.command(report, found),
    )
