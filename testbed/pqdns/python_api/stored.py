"""A stored run, as data frames and figures."""

import os
from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import polars as pl

from pqdns.analysis.result import Result, result_of
from pqdns.errors import InputError, unknown
from pqdns.report import documents, frames, run_tables
from pqdns.report.plot_options import Plot, Size, View
from pqdns.report.rows import label
from pqdns.runs import reader, transfer
from pqdns.runs.records import State
from pqdns.runs.tables import TABLES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PathLike = str | os.PathLike[str]


def runs_folder(given: PathLike | None) -> Path:
    return Path(given or os.environ.get("PQDNS_RUNS") or "runs")


class Run:
    """Only a cell whose `status` is `ok` has times."""

    def __init__(self, stored: reader.Run, result: Result) -> None:
        self._stored, self._result = stored, result

    @property
    def id(self) -> str:
        return self._result.id

    @property
    def path(self) -> Path:
        return self._stored.folder

    @property
    def state(self) -> State:
        return self._result.state

    @property
    def sound(self) -> bool:
        """Whether it is whole, with no cell invalid or in error."""
        return self._result.sound

    @property
    def result(self) -> dict[str, Any]:
        """What `pqdns show --json` prints."""
        return self._result.model_dump(mode="json")

    @cached_property
    def cells(self) -> pl.DataFrame:
        """A row for each cell, with a column for each axis and each figure."""
        return frames.of_cells(self._result)

    @cached_property
    def queries(self) -> pl.DataFrame:
        return self.table("queries")

    def table(self, name: str) -> pl.DataFrame:
        """The rows of every cell, each with its cell's axes and status."""
        if name not in TABLES:
            raise InputError(unknown("table", name, TABLES))
        return frames.of_rows(self._stored, self._result, name)

    def plot(
        self,
        kind: Plot = "auto",
        *,
        size: Size = "auto",
        only: Mapping[str, Any] | None = None,
        colour: str | None = None,
    ) -> "Figure":
        """`only` gives an axis's value, or a list of them. `colour` is the axis that lines show."""
        from pqdns.report import plot_style, plots

        for what, value, known in ("plot", kind, Plot), ("size", size, Size):
            if value not in get_args(known):
                raise InputError(unknown(what, value, get_args(known)))
        kept = {
            axis: [*map(label, own if isinstance(own, list | tuple) else [own])]
            for axis, own in (only or {}).items()
        }
        figure = plots.figure(self._stored, self._result, kind, View(size, kept, colour))
        # Jupyter would show it only once pyplot had been used.
        vars(figure)["_repr_svg_"] = partial(plot_style.svg, figure)
        return figure

    def __repr__(self) -> str:
        return "\n".join(map(documents.markdown, run_tables.of_run(self._result)))

    def _repr_html_(self) -> str:
        return documents.fragment(run_tables.of_run(self._result))


def open_run(reference: PathLike = reader.LATEST, *, runs: PathLike | None = None) -> Run:
    """`reference` is a run's folder, its archive, its id under `runs`, or `latest`."""
    stored = reader.open_run(transfer.find(os.fspath(reference), runs_folder(runs)))
    return Run(stored, result_of(stored))
