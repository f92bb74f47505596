"""Sets each cell of a baseline against the same cell of a run."""

from collections.abc import Iterator

from pqdns.analysis.comparison import compare
from pqdns.errors import InputError
from pqdns.regression.findings import Finding, Judgement, Verdict
from pqdns.regression.measures import Side
from pqdns.regression.rules import Pair
from pqdns.report.rows import label
from pqdns.runs.reader import Run
from pqdns.text import counted

_MAX_LISTED = 8


def judge(baseline: Run, run: Run) -> Judgement:
    if baseline.manifest.state != "done":
        raise InputError(f"the baseline is {baseline.manifest.state}; it must be a finished run")
    if run.manifest.state in ("queued", "running"):
        raise InputError(f"{run.manifest.id} has not finished yet")
    compared = compare([baseline, run])
    old, new = (
        {cell.id: Side(each, entries[cell.id], cell) for cell in result.cells}
        for each, result in zip((baseline, run), compared.runs, strict=True)
        for entries in [{entry.id: entry for entry in each.manifest.cells}]
    )
    if not any(side.result.status == "ok" for side in old.values()):
        raise InputError("the baseline has no sound cell to compare with")

    # The same id, or else the same settings reached by other axes, or else the only cell of each.
    changes = [change for change in compared.changes if change.cell in new]
    twins = {
        c.baseline_cell: c.cell for c in changes if not c.settings or len(old) == len(new) == 1
    }
    twins |= {cell: cell for cell in old if cell in new}
    pairs = {
        cell: Pair(old[cell], new[twin])
        for cell, twin in twins.items()
        if old[cell].result.status == new[twin].result.status == "ok"
    }
    tests = max(sum(pair.tests for pair in pairs.values()), 1)
    findings = []
    for cell, side in old.items():
        findings.append(_status(cell, side, new.get(twins.get(cell, "")), run))
        findings += pairs[cell].findings(tests) if cell in pairs else ()
    added = [cell for cell in new if cell not in twins.values()]
    findings += [_status(cell, None, new[cell], run) for cell in added]

    settings = {
        f"{key} ({label(was)} to {label(now)})": None
        for change in changes
        if twins.get(change.baseline_cell) == change.cell
        for key, (was, now) in change.settings.items()
    }
    machines = [f"{key} ({was} to {now})" for key, (was, now) in compared.environment.items()]
    return Judgement(
        baseline_run=baseline.manifest.id,
        run=run.manifest.id,
        passed=all(finding.verdict != "worse" for finding in findings),
        findings=findings,
        notes=[
            *_listed("Settings differ", list(settings)),
            *_listed("The machines or their software differ", machines),
            *_about_cells([*old.values(), *new.values()]),
        ],
    )


def _status(cell: str, old: Side | None, new: Side | None, run: Run) -> Finding:
    def finding(verdict: Verdict, detail: str = "") -> Finding:
        return Finding(cell=cell, measure="status", verdict=verdict, detail=detail)

    if new is None:
        return finding("worse", "the cell is missing")
    now = new.result
    if now.status in ("invalid", "error"):
        return finding("worse", f"{now.status}: {now.reason}")
    if now.rounds < run.manifest.rounds:
        return finding("worse", f"only {now.rounds} of {run.manifest.rounds} rounds finished")
    if old is None:
        return finding("skipped", "the baseline has no such cell")
    was = old.result
    if was.status in ("invalid", "error"):
        return finding("skipped", f"the baseline's cell is {was.status}: {was.reason}")
    if now.status == was.status:
        return finding("same")
    if now.status == "ok":
        return finding("better", "it was unsupported")
    return finding("worse", f"{now.status}: {now.reason}")


def _listed(title: str, items: list[str]) -> Iterator[str]:
    if items:
        rest = f", and {len(items) - _MAX_LISTED} more" if len(items) > _MAX_LISTED else ""
        yield f"{title}: {', '.join(items[:_MAX_LISTED])}{rest}."


def _about_cells(sides: list[Side]) -> Iterator[str]:
    if modelled := sorted({name for side in sides for name in side.entry.modelled}):
        yield f"Modelled, not real: {', '.join(modelled)}."
    for mark in sorted({side.result.network_mark for side in sides} - {""}):
        yield f"Some figures rest on {mark}."
    if cells := {side.entry.id for side in sides if side.was_busy}:
        yield f"The machine was busy during {counted(len(cells), 'cell')}, which blunts the tests."
