"""A run's plots. None shows a time without the failures that go with it."""

from collections import Counter
from collections.abc import Callable
from pathlib import Path

from matplotlib.figure import Figure

from pqdns import files
from pqdns.analysis.result import CellResult, Result, result_of
from pqdns.analysis.sweeps import axes, series_axis
from pqdns.errors import InputError, describe
from pqdns.report import bars, curves, sweep
from pqdns.report import plot_style as style
from pqdns.report.attacks import attacks
from pqdns.report.plot_layout import Chart
from pqdns.report.plot_options import WHOLE, Plot, View, usual
from pqdns.report.rows import MISSING
from pqdns.report.who_pays import who_pays
from pqdns.runs.reader import Run, open_run

PLOT = "plot.svg"
_KINDS: dict[Plot, Callable[[Chart], Figure]] = {
    "attacks": attacks,
    "bars": bars.times,
    "bytes": bars.upstream_bytes,
    "cdf": curves.cdf,
    "percentiles": curves.percentiles,
    "ramp": curves.ramp,
    "sweep": sweep.sweep,
    "timeline": curves.over_time,
    "who-pays": who_pays,
}


def plot(run: Run, result: Result, kind: Plot = "auto", view: View = WHOLE) -> str:
    return style.svg(figure(run, result, kind, view))


def figure(run: Run, result: Result, kind: Plot = "auto", view: View = WHOLE) -> Figure:
    cells = view.kept(result.cells)
    names = [name for name in axes(cells) if name not in view.fixed]
    kind = usual(cells, names) if kind == "auto" else kind
    swept = sweep.swept_axis(cells).name if kind == "sweep" else None
    if view.colour and view.colour == swept:
        raise InputError(f"{swept} runs along the plot, so colour must show another axis")
    series = view.colour or series_axis([name for name in names if name != swept])
    values = [style.caption(cell, [series] if series else []) or MISSING for cell in result.cells]
    state = "" if result.state == "done" else f" ({result.state})"
    fixed = [style.caption(cell, view.fixed) for cell in cells[:1]]
    shipped = f"shipped result, {result.shipped.origin}" if result.shipped else ""
    title = "; ".join(filter(None, [result.name + state, *fixed, *_networks(cells), shipped]))
    with style.styled():
        chart = Chart(run, title, cells, names, series, style.line_looks(values), view.size)
        return _KINDS[kind](chart)


def _networks(cells: list[CellResult]) -> list[str]:
    """Those that are modelled."""
    marks = Counter(cell.network_mark for cell in cells if cell.network_mark)
    return [mark + f" in {n} of {len(cells)} cells" * (n < len(cells)) for mark, n in marks.items()]


def keep_plot(folder: Path, say: Callable[[str], None]) -> tuple[Run, Result]:
    """Reads a run, and writes the usual plot into its folder. The run is whole without it."""
    stored = open_run(folder)
    result = result_of(stored)
    try:
        files.write(folder / PLOT, plot(stored, result).encode())
    except (InputError, OSError) as error:
        say(f"No plot: {describe(error)}")
    return stored, result
