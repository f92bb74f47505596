"""A judgement as tables, as Markdown and as JUnit XML."""

from collections import Counter
from collections.abc import Callable
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from pqdns.regression.findings import Finding, Judgement, Measure, Verdict
from pqdns.regression.significance import FALSE_ALARM
from pqdns.report import documents
from pqdns.report.digits import two_digits
from pqdns.report.rows import MISSING, Table
from pqdns.runs.records import Status
from pqdns.text import counted, printable

#: Each measure's name, and the format of its figures.
_SHOWN: dict[Measure, tuple[str, Callable[[float], str]]] = {
    "status": ("status", str),
    "answered": ("answered", "{:.2%}".format),
    "validated": ("validated", "{:.2%}".format),
    "verified": ("algorithms verified", str),
    "fallbacks": ("exchanges that fell back", "{:.2%}".format),
    "roundTrips": ("round trips", "{:g}".format),
    "bytes": ("bytes/query", "{:,.0f}".format),
    "time": ("median ms", "{:.2f}".format),
    "meanTime": ("mean ms", "{:.2f}".format),
    "p95Time": ("p95 ms", "{:.2f}".format),
    "p99Time": ("p99 ms", "{:.2f}".format),
    "missTime": ("cache misses' median ms", "{:.2f}".format),
    "missP95Time": ("cache misses' p95 ms", "{:.2f}".format),
    "resolverCpu": ("resolver CPU ms/query", two_digits),
    "serverCpu": ("servers' CPU ms/query", two_digits),
    "verification": ("verification ms/query", two_digits),
    "highestRate": ("highest queries/s", "{:,.0f}".format),
}
_COLOURED_AS: dict[Verdict, Status] = {"worse": "error", "unsure": "unsupported"}
_ORDER: list[Verdict] = ["worse", "unsure", "better", "skipped", "same"]
_HEADERS = ["cell", "measure", "verdict", "baseline", "run", "change", "interval", "note"]


def _change(ratio: float) -> str:
    return f"{ratio - 1:+.1%}" if ratio < 10 else f"x{ratio:.3g}"


def _figures(finding: Finding) -> list[str]:
    show = _SHOWN[finding.measure][1]
    return [
        *(MISSING if v is None else show(v) for v in (finding.baseline, finding.value)),
        MISSING if finding.ratio is None else _change(finding.ratio),
        " to ".join(map(_change, finding.ci)) if finding.ci else MISSING,
    ]


def _table(title: str, findings: list[Finding]) -> Table:
    table = Table(title, _HEADERS, text_columns=3)
    for finding in findings:
        note = table.footnote(finding.detail) if finding.detail else ""
        name = _SHOWN[finding.measure][0]
        table.rows.append([finding.cell, name, finding.verdict, *_figures(finding), note])
        table.statuses.append(_COLOURED_AS.get(finding.verdict, "ok"))
    return table


def summary(judgement: Judgement) -> Table:
    """What changed or could not be judged, worst first, and then each cell's times."""
    findings = judgement.findings
    shown = [finding for finding in findings if finding.verdict != "same"]
    shown.sort(key=lambda finding: _ORDER.index(finding.verdict))
    # A replay's median is often a cache hit's, so its misses' stands in for it.
    replays = {finding.cell for finding in findings if finding.measure == "missTime"}
    shown += [
        f
        for f in findings
        if f.verdict == "same"
        and f.measure in ("missTime" if f.cell in replays else "time", "meanTime", "p95Time")
    ]
    word = "no worse" if judgement.passed else "WORSE"
    table = _table(f"{judgement.run} is {word} than {judgement.baseline_run}", shown)
    tally = Counter(finding.verdict for finding in findings)
    counts = ", ".join(f"{tally[verdict]} {verdict}" for verdict in _ORDER if tally[verdict])
    table.notes.append(f"{counted(len({f.cell for f in findings}), 'cell')}; checks: {counts}.")
    if any(finding.ci for finding in findings):
        table.notes.append(
            "Intervals are across rounds or batches of queries, and wide enough for a "
            f"{FALSE_ALARM:.0%} chance of any false alarm in the whole comparison."
        )
    if tally["unsure"]:
        table.notes.append("Unsure: past the tolerance, but not proven. More rounds will tell.")
    table.notes += judgement.notes
    return table


def markdown(judgement: Judgement) -> str:
    tables = summary(judgement), _table("Every check", judgement.findings)
    return "\n".join(map(documents.markdown, tables))


def junit(judgement: Judgement) -> str:
    """A suite for each cell, and a test for each measure."""
    by_cell: dict[str, list[Finding]] = {}
    for finding in judgement.findings:
        by_cell.setdefault(finding.cell, []).append(finding)
    root = Element("testsuites", _counts(judgement.findings), name="pqdns regress")
    for cell, findings in by_cell.items():
        suite = SubElement(root, "testsuite", _counts(findings), name=cell)
        for finding in findings:
            case = SubElement(suite, "testcase", classname=cell, name=finding.measure)
            said = printable(_sentence(finding))
            if tag := {"worse": "failure", "skipped": "skipped"}.get(finding.verdict):
                SubElement(case, tag, message=said)
            SubElement(case, "system-out").text = said
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, encoding="unicode")}\n'


def _counts(findings: list[Finding]) -> dict[str, str]:
    tally = Counter(finding.verdict for finding in findings)
    counts = {"tests": len(findings), "failures": tally["worse"], "skipped": tally["skipped"]}
    return {name: str(count) for name, count in (counts | {"errors": 0}).items()}


def _sentence(finding: Finding) -> str:
    old, new, change, interval = _figures(finding)
    parts = [f"{_SHOWN[finding.measure][0]}: {finding.verdict}"]
    parts += [f"{old} to {new} ({change})"] if finding.value is not None else []
    parts += [f"interval {interval}"] if finding.ci else []
    return "; ".join(filter(None, [*parts, finding.detail]))
