"""Tables as Markdown and HTML."""

import base64
import re
from dataclasses import dataclass, replace
from functools import partial

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from pqdns.analysis.result import Result
from pqdns.report import table_layout
from pqdns.report.rows import Table

#: An A4 page within its margins, and the gap between columns. Both are in em of the printed type,
#: less a sixth, since a browser's sans-serif may be that much wider than TeX's letters.
_ROOM_EM, _GAP_EM = 58.0, 0.85


@dataclass(frozen=True)
class Image:
    caption: str
    svg: str

    @property
    def uri(self) -> str:
        return "data:image/svg+xml;base64," + base64.b64encode(self.svg.encode()).decode()


def markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def markdown(table: Table) -> str:
    def line(values: list[str]) -> str:
        return "| " + " | ".join(map(markdown_text, values)) + " |"

    rule = "".join("|---" if left else "|--:" for left in table.left_aligned()) + "|"
    lines = [f"### {markdown_text(table.title)}", "", line(table.headers), rule]
    lines += [*map(line, table.rows), "", *(f"- {markdown_text(note)}" for note in table.notes)]
    return "\n".join(lines).rstrip() + "\n"


def template(name: str) -> Template:
    loader = PackageLoader("pqdns.report")
    environment = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    environment.globals["parts_of"] = partial(table_layout.parts, room=_ROOM_EM, gap=_GAP_EM)
    return environment.get_template(name)


def page(title: str, paragraphs: list[str], parts: list[Table | Image]) -> str:
    """One HTML file that loads nothing from anywhere."""
    return template("report.html.j2").render(title=title, paragraphs=paragraphs, parts=parts)


def fragment(tables: list[Table]) -> str:
    """For a page of someone else's, such as a notebook."""
    return "".join(template("table.html.j2").render(table=table) for table in tables)


def html(result: Result, tables: list[Table], svg: str) -> str:
    parts: list[Table | Image] = [Image("Resolution time of each cell", svg)]
    parts += [replace(tables[0], title="Results"), *tables[1:]]
    return page(result.name, [result.description, f"pqdns run {result.id}, {result.state}"], parts)
