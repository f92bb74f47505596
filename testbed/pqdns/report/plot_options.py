"""What can be asked of a run's plot. It needs no Matplotlib, which is slow to import."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pqdns.analysis.result import CellResult
from pqdns.analysis.sweeps import axes, numeric_axes
from pqdns.errors import InputError, quoted, unknown
from pqdns.report.rows import label

Plot = Literal[
    "auto",
    "bars",
    "cdf",
    "sweep",
    "percentiles",
    "timeline",
    "ramp",
    "who-pays",
    "bytes",
    "attacks",
]
Size = Literal["auto", "slide", "paper", "column"]
Picture = Literal["pdf", "png"]

#: By default a numeric axis with this many values is drawn as lines, if there are few other axes.
MIN_SWEEP = 4
MAX_SWEEP_AXES = 3


@dataclass(frozen=True)
class View:
    size: Size = "auto"
    #: By axis, the values to keep, as tables show them.
    only: Mapping[str, Sequence[str]] = field(default_factory=dict)
    #: The axis that colour shows.
    colour: str | None = None

    @classmethod
    def of(cls, size: Size, only: Iterable[str], colour: str | None) -> "View":
        """Each of `only` is AXIS=VALUE."""
        kept: dict[str, list[str]] = {}
        for choice in only:
            axis, equals, value = choice.partition("=")
            if not equals:
                raise InputError(f"only: {quoted(choice)} is not AXIS=VALUE")
            kept.setdefault(axis, []).append(value)
        return cls(size, kept, colour)

    def kept(self, cells: list[CellResult]) -> list[CellResult]:
        for axis in [*self.only, *filter(None, [self.colour])]:
            if axis not in axes(cells):
                raise InputError(unknown("axis", axis, axes(cells)))
        found = cells
        for axis, values in self.only.items():
            known = dict.fromkeys(label(cell.settings.get(axis)) for cell in cells)
            # 1.0 is also 1, which is all that a browser can know of it.
            spellings = {text.removesuffix(".0"): text for text in known} | {t: t for t in known}
            for value in (value for value in values if value not in spellings):
                raise InputError(unknown(f"value of {axis}", value, known))
            wanted = {spellings[value] for value in values}
            found = [cell for cell in found if label(cell.settings.get(axis)) in wanted]
        if cells and not found:
            raise InputError("no cell has all of these values")
        return found

    @property
    def fixed(self) -> list[str]:
        """The axes that are left with one value, which the title then gives."""
        return [axis for axis, values in self.only.items() if len(set(values)) == 1]


WHOLE = View()


def usual(cells: list[CellResult], names: list[str]) -> Plot:
    """What `auto` draws of cells that differ on these axes."""
    swept, loads = numeric_axes(cells, MIN_SWEEP), [cell.load for cell in cells if cell.load]
    if any(cell.attacks for cell in cells):
        return "attacks"
    if swept and len(names) > MAX_SWEEP_AXES:
        return "bars"
    if loads:
        return "ramp" if any(load.ramp for load in loads) else "percentiles"
    return "sweep" if swept else "bars"
