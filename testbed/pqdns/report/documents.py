"""Tables as Markdown, LaTeX and HTML."""

import base64
import re
from dataclasses import dataclass, replace

from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from pqdns.analysis.result import Result
from pqdns.report.tables import Table

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    # After `\\`, either would be read as that command's option.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}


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


def _latex_text(text: str) -> str:
    return "".join(_LATEX.get(c, c) for c in " ".join(text.split()))


def latex(table: Table) -> str:
    def line(values: list[str]) -> str:
        return "    " + " & ".join(map(_latex_text, values)) + r" \\"

    columns = "".join("l" if left else "r" for left in table.left_aligned())
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"  \centering\small",
        rf"  \caption{{{_latex_text(table.title)}}}",
        rf"  \begin{{tabular}}{{{columns}}}",
        r"    \toprule",
        line(table.headers),
        r"    \midrule",
        *map(line, table.rows),
        r"    \bottomrule",
        r"  \end{tabular}",
        *(rf"  \par{{\footnotesize {_latex_text(note)}}}" for note in table.notes),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _template(name: str) -> Template:
    loader = PackageLoader("pqdns.report")
    return Environment(loader=loader, autoescape=True, undefined=StrictUndefined).get_template(name)


def page(title: str, paragraphs: list[str], parts: list[Table | Image]) -> str:
    """One HTML file that loads nothing from anywhere."""
    return _template("report.html.j2").render(title=title, paragraphs=paragraphs, parts=parts)


def fragment(tables: list[Table]) -> str:
    """For a page of someone else's, such as a notebook."""
    return "".join(_template("table.html.j2").render(table=table) for table in tables)


def html(result: Result, tables: list[Table], svg: str) -> str:
    parts: list[Table | Image] = [Image("Resolution time of each cell", svg)]
    parts += [replace(tables[0], title="Results"), *tables[1:]]
    return page(result.name, [result.description, f"pqdns run {result.id}, {result.state}"], parts)
