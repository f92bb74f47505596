"""A run's figures and rows as Polars frames."""

from typing import Any

import polars as pl

from pqdns.analysis.result import CellResult, Result
from pqdns.analysis.sweeps import axes
from pqdns.report.rows import label
from pqdns.report.spreadsheet import FIGURES, models
from pqdns.runs import shipped
from pqdns.runs.reader import Run
from pqdns.runs.tables import TABLES

_SHORT = {"meanMs": "mean", "p50Ms": "p50", "p95Ms": "p95", "p99Ms": "p99"}


def of_cells(result: Result) -> pl.DataFrame:
    figures = [
        _column(_SHORT.get(name, name), [read(cell) for cell in result.cells])
        for name, read in FIGURES.items()
    ]
    return pl.DataFrame([*_identity(result.cells, [figure.name for figure in figures]), *figures])


def of_rows(run: Run, result: Result, table: str) -> pl.DataFrame:
    """Each row has its cell's marks: an invalid or modelled cell's look like any other's."""
    shipped.require_whole(run.manifest, table)
    schema = pl.Schema({"round": pl.Int32} | TABLES[table] | {"cell": pl.String})
    parts = [run.table(table, cell.id).with_columns(cell=pl.lit(cell.id)) for cell in result.cells]
    shares = _column("fallbackShare", [cell.upstream.fallback_share for cell in result.cells])
    cells = pl.DataFrame([*_identity(result.cells, schema.names()), shares])
    return cells.join(pl.concat([schema.to_frame(), *parts]), "cell", maintain_order="right")


def _column(name: str, values: list[Any]) -> pl.Series:
    known = any(value is not None for value in values)
    return pl.Series(name, values, None if known else pl.Float64, strict=False)


def _identity(cells: list[CellResult], others: list[str]) -> list[pl.Series]:
    """An axis is numbers if all its values are, and otherwise text as the scenario has it."""
    own: dict[str, list[str | None]] = {
        "cell": [cell.id for cell in cells],
        "status": [cell.status for cell in cells],
        "modelled": [models(cell) for cell in cells],
        "protection": [cell.protection for cell in cells],
    }
    columns = [pl.Series(name, values, pl.String) for name, values in own.items()]
    for position, name in enumerate(axes(cells), 1):
        values = [cell.settings.get(name) for cell in cells]
        if not all(type(value) in (int, float, type(None)) for value in values):
            values = [None if value is None else label(value) for value in values]
        taken = name in (*own, *others, "fallbackShare")
        columns.insert(position, _column(f"matrix.{name}" if taken else name, values))
    return columns
