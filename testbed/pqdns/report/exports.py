"""A stored run, or a comparison, in each format that it is exported in."""

from collections.abc import Iterable
from typing import Literal

from pqdns.analysis.comparison import Comparison
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import comparison, documents, latex, spreadsheet, tables
from pqdns.runs.reader import Run

Format = Literal["csv", "markdown", "latex", "svg", "html"]
TableFormat = Literal["csv", "markdown", "latex", "html"]
Rows = Literal["cells", "queries", "exchanges", "packets", "resources", "timeline"]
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


_MARKUP = {"markdown": documents.markdown, "latex": latex.of_table}


def export(run: Run, form: Format, rows: Rows = "cells", kind: Plot = "auto") -> Iterable[str]:
    """In pieces, since rows can outgrow memory. Any damage is found before it returns."""
    if rows != "cells" and form != "csv":
        raise InputError("--rows goes with --format csv")
    result = result_of(run)
    if rows != "cells":
        return spreadsheet.of_rows(run, result, rows)
    if form == "csv":
        return [spreadsheet.of_cells(result)]
    if form in _MARKUP:
        return ["\n".join(map(_MARKUP[form], tables.of_run(result)))]

    from pqdns.report.plots import plot

    svg = plot(run, result, kind)
    return [svg if form == "svg" else documents.html(result, tables.of_run(result), svg)]


def of_comparison(compared: Comparison, form: TableFormat) -> str:
    if form == "csv":
        return spreadsheet.of_comparison(compared)
    table = comparison.table(compared)
    return documents.page(table.title, [], [table]) if form == "html" else _MARKUP[form](table)
