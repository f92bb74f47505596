"""The plot of which of an adversary's attacks each cell's resolver accepted."""

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqdns.analysis.result import CellResult
from pqdns.errors import InputError
from pqdns.report import plot_style as style
from pqdns.report.plot_layout import LETTER, Chart
from pqdns.report.run_tables import attack_name
from pqdns.report.tables import protects

_REFUSED, _PASSED = "#e4e4e4", "#E69F00"


def attacks(chart: Chart) -> Figure:
    """A panel for each adversary. Cells without one are left out."""
    panels: dict[str, list[CellResult]] = {}
    for cell in chart.cells:
        if (adversary := chart.run.cell(cell.id).resolved["adversary"]) != "none":
            panels.setdefault(adversary, []).append(cell)
    columns = list(dict.fromkeys(attack_name(a) for cell in chart.cells for a in cell.attacks))
    if not columns:
        raise InputError("a plot of attacks needs a sound cell with an adversary")
    names = [name for name in chart.axes if name != "adversary"]
    labels = {cell.id: style.caption(cell, names) or cell.id for cell in chart.cells}
    least = LETTER * max(map(len, labels.values())) + 0.6 * len(columns) + 1
    rows = max(map(len, panels.values()))
    figure, [block] = chart.blocks(
        [""], len(panels), (least, least + 2), lambda _: 0.22 * rows + 0.7, columns=1
    )
    for ax, (adversary, own) in zip(block.panels, panels.items(), strict=True):
        tried = [name for name in columns if any(name in map(attack_name, c.attacks) for c in own)]
        for y, cell in enumerate(own):
            _row(ax, y, cell, tried)
        headings = [name.replace(" ", "\n") for name in tried]
        ax.set_xticks([*range(len(tried)), len(tried) + 0.2], [*headings, "protects"])
        ax.set_yticks(range(len(own)), [labels[cell.id] for cell in own])
        ax.set(xlim=(-0.5, len(columns) + 0.9), ylim=(rows - 0.5, -0.5), frame_on=False)
        ax.tick_params(length=0, labeltop=True, labelbottom=False)
        ax.set_title(adversary, loc="left", fontweight="bold")
    return figure


def _row(ax: Axes, y: int, cell: CellResult, columns: list[str]) -> None:
    if cell.status != "ok":
        why = "; it refuses the real zone too" * (cell.protection is None)
        ax.text(-0.45, y, cell.status.upper() + why, va="center", color=style.ALARM)
        return
    for attack in cell.attacks:
        x, forged = columns.index(attack_name(attack)), attack.target != "signatures"
        colour = _REFUSED if not attack.accepted else style.ALARM if forged else _PASSED
        word = "refused" if not attack.accepted else "FORGED" if forged else "accepted"
        ax.barh(y, 0.96, 0.88, left=x - 0.48, color=colour)
        ink = "white" if word.isupper() else "black"
        ax.text(x, y, word, ha="center", va="center", color=ink, fontsize=8)
    marks = [protects(cell), *["modelled"] * bool(cell.modelled)]
    ax.text(len(columns) + 0.2, y, ", ".join(marks), ha="center", va="center")
