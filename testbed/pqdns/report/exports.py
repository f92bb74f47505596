"""A stored run, or a comparison, in each format that it is exported in."""

from collections.abc import Iterable
from typing import Literal

from pqdns.analysis.comparison import Comparison
from pqdns.analysis.result import result_of
from pqdns.errors import InputError
from pqdns.report import comparison, documents, latex, run_tables, spreadsheet
from pqdns.report.plot_options import WHOLE, Picture, Plot, View
from pqdns.runs.reader import Run

Format = Literal["csv", "markdown", "latex", "svg", "html"]
TableFormat = Literal["csv", "markdown", "latex", "html"]
Rows = Literal["cells", "queries", "exchanges", "packets", "resources", "timeline"]

_ROWS_ARE_CSV = "--rows goes with --format csv"
_MARKUP = {"markdown": documents.markdown, "latex": latex.of_table}


def export(
    run: Run, form: Format, rows: Rows = "cells", kind: Plot = "auto", view: View = WHOLE
) -> Iterable[str]:
    """In pieces, since rows can outgrow memory. Any damage is found before it returns."""
    if rows != "cells" and form != "csv":
        raise InputError(_ROWS_ARE_CSV)
    if view != WHOLE and form not in ("svg", "html"):
        raise InputError("--size, --only and --colour are for a plot: svg, pdf, png or html")
    result = result_of(run)
    if rows != "cells":
        return spreadsheet.of_rows(run, result, rows)
    if form == "csv":
        return [spreadsheet.of_cells(result)]
    if form in _MARKUP:
        return ["\n".join(map(_MARKUP[form], run_tables.of_run(result)))]

    from pqdns.report.plots import plot

    svg = plot(run, result, kind, view)
    return [svg if form == "svg" else documents.html(result, run_tables.of_run(result), svg)]


def file(
    run: Run, form: Format | Picture, rows: Rows = "cells", kind: Plot = "auto", view: View = WHOLE
) -> bytes | Iterable[str]:
    """`export`, or the plot as a picture."""
    if form != "pdf" and form != "png":
        return export(run, form, rows, kind, view)
    if rows != "cells":
        raise InputError(_ROWS_ARE_CSV)

    from pqdns.report import plot_style, plots

    return plot_style.picture(plots.figure(run, result_of(run), kind, view), form)


def of_comparison(compared: Comparison, form: TableFormat) -> str:
    if form == "csv":
        return spreadsheet.of_comparison(compared)
    table = comparison.table(compared)
    return documents.page(table.title, [], [table]) if form == "html" else _MARKUP[form](table)
