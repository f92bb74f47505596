"""The table of cells beside their baselines."""

from pqdns.analysis.comparison import Change, Comparison, Difference
from pqdns.analysis.latency import Time
from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.sweeps import axes
from pqdns.report import tables
from pqdns.report.rows import Table, label
from pqdns.report.tables import ms, ms_interval, number

#: After the median of the misses, each with its ratio.
_SPREAD: tuple[Time, ...] = ("mean", "p95", "p99")


def table(compared: Comparison) -> Table:
    several = len(compared.runs) > 1
    cells = [cell for run in compared.runs for cell in run.cells]
    names, counts = axes(cells), tables.outcomes(cells)
    left = (names or ["cell"]) + ["run"] * several
    columns = counts + tables.medians(cells)
    of = " of all" if any(cell.load for cell in cells) else ""
    headers = [*left, *(header for header, _ in columns), "change ms", "its interval", "ratio"]
    headers += [header for time in _SPREAD for header in (time + of, f"{time} ratio")]
    shown = Table("Comparison", [*headers, "note"], len(left))
    changes = {(change.run, change.cell): change for change in compared.changes}
    baselines = {(change.baseline_run, change.baseline_cell) for change in compared.changes}
    entries = [(n, run, cell) for n, run in enumerate(compared.runs) for cell in run.cells]
    order = {c: n for n, c in enumerate(dict.fromkeys(cell.id for cell in cells))}

    def place(entry: tuple[int, Result, CellResult]) -> int:
        """A cell of a later run follows its counterpart."""
        n, run, cell = entry
        change = changes.get((run.id, cell.id))
        return order[change.baseline_cell if change and n and len(baselines) > 1 else cell.id]

    for n, run, cell in sorted(entries, key=place):
        is_baseline = n == 0 and (run.id, cell.id) in baselines
        change = None if is_baseline else changes.get((run.id, cell.id))
        row = tables.row_names(cell, names) + [str(n + 1)] * several
        row += [show(cell) for _, show in columns] + _against(cell, change, is_baseline)
        note = tables.remark(shown, cell, _other_settings(change) if change and several else None)
        shown.add(*row, note, status=cell.status)
    for n, run in enumerate(compared.runs, 1):
        state = "" if run.state == "done" else f" ({run.state})"
        shipped = f", shipped with pqdns: {run.shipped.origin}" if run.shipped else ""
        shown.notes.append(f"Run {n}: {run.id}{state}{shipped}")
    for key, values in (compared.setup | compared.environment).items():
        shown.notes.append(f"The runs differ in {key}: {'; '.join(map(label, values))}")
    shown.notes.append(
        "Intervals are 95%, across rounds, for each cell alone. One that spans 0 shows no change."
        if any(cell.rounds > 1 for cell in cells)
        else "One round gives no interval; set `rounds` to 3 or more."
    )
    shown.notes.append(tables.PROTECTS_NOTE)
    return tables.drop_empty_columns(shown, len(left) + len(counts))


def _against(cell: CellResult, change: Change | None, is_baseline: bool) -> list[str]:
    def of(time: Time) -> Difference:
        return change.times[time] if change else Difference()

    lead = of("missP50")
    row = ["baseline" if is_baseline else ms(lead.difference_ms, "+")]
    row += [ms_interval(lead.ci95, "+"), number(lead.ratio, ".2f")]
    for time in _SPREAD:
        row += [ms(cell.ms(time)), number(of(time).ratio, ".2f")]
    return row


def _other_settings(change: Change) -> str:
    parts = (f"{k} is {label(new)}, not {label(old)}" for k, (old, new) in change.settings.items())
    return "; ".join(parts)
