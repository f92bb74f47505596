"""What a study shows, and the formats that it is exported in."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pydantic import BaseModel

from pqdns.errors import InputError
from pqdns.report import documents, latex, spreadsheet
from pqdns.report.plot_options import Picture
from pqdns.report.rows import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Format = Literal["json", "csv", "markdown", "latex", "svg", "html"]


@dataclass(frozen=True)
class Plot:
    caption: str
    #: Called only when the plot is wanted, and inside the project's style.
    draw: Callable[[], "Figure"]

    def image(self) -> documents.Image:
        from pqdns.report import plot_style

        with plot_style.styled():
            return documents.Image(self.caption, plot_style.svg(self.draw()))


@dataclass(frozen=True)
class Document:
    title: str
    paragraphs: list[str]
    #: In reading order. The SVG export is the first plot.
    parts: list[Table | Plot]
    #: The CSV export: flat, unrounded rows.
    rows: list[dict[str, Any]] = field(default_factory=list)
    #: Its own HTML, in place of the usual page.
    page: Callable[[], str] | None = None

    @property
    def tables(self) -> list[Table]:
        return [part for part in self.parts if isinstance(part, Table)]

    @property
    def plots(self) -> list[Plot]:
        return [part for part in self.parts if isinstance(part, Plot)]


def _first_plot(document: Document) -> Plot:
    if not document.plots:
        raise InputError("this study has no plot; choose another format")
    return document.plots[0]


def picture(document: Document, form: Picture) -> bytes:
    from pqdns.report import plot_style

    with plot_style.styled():
        return plot_style.picture(_first_plot(document).draw(), form)


def export(result: BaseModel, document: Document, form: Format) -> str:
    match form:
        case "json":
            return json.dumps(result.model_dump(mode="json"), indent=2) + "\n"
        case "csv":
            columns = list(dict.fromkeys(key for row in document.rows for key in row))
            values = ([row.get(key) for key in columns] for row in document.rows)
            return spreadsheet.text([columns, *values])
        case "markdown":
            title, *paragraphs = map(
                documents.markdown_text, [document.title, *document.paragraphs]
            )
            blocks = [f"## {title}\n", *(f"{paragraph}\n" for paragraph in paragraphs)]
            return "\n".join([*blocks, *map(documents.markdown, document.tables)])
        case "latex":
            return "\n".join(map(latex.of_table, document.tables))
        case "svg":
            return _first_plot(document).image().svg
        case "html":
            if document.page:
                return document.page()
            parts = [part.image() if isinstance(part, Plot) else part for part in document.parts]
            return documents.page(document.title, document.paragraphs, parts)
