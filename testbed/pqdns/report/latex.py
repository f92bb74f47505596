"""Tables as LaTeX that fits the page of a plain `article`, with no package but booktabs."""

import re
from collections.abc import Iterator

from pqdns.report import table_layout
from pqdns.report.rows import Table
from pqdns.report.table_layout import Column

#: An article's text is 345 points wide and 550 high. These are in 8-point type.
_ROOM_EM, _GAP_EM = 345 / 8, 1.0
_PAGE_LINES = 48
_NOTE_LETTERS = 85

_ESCAPES = {c: "\\" + c for c in "&%$#_{}"} | {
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
    "\N{EN DASH}": "--",
    "\N{MULTIPLICATION SIGN}": r"$\times$",
    "\0": "{}",
    "→": r"$\to$",
    "≥": r"$\geq$",
    "≤": r"$\leq$",
}


def _text(text: str) -> str:
    # TeX would make one dash of an option's two hyphens.
    words = re.sub("-(?=-)", "-\0", " ".join(text.split()))
    return "".join(_ESCAPES.get(c, c) for c in words)


def _line(columns: list[Column], entries: list[list[str]], anchor: str) -> str:
    def entry(column: Column, lines: list[str]) -> str:
        stacked = r"\\".join(map(_text, lines))
        if len(lines) == 1:
            return stacked
        side = "l" if column.left else "r"
        return rf"\begin{{tabular}}[{anchor}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"

    return "    " + " & ".join(map(entry, columns, entries)) + r" \\"


def _tabulars(columns: list[Column]) -> Iterator[tuple[str, int]]:
    """Each is at most a page long, and comes with its number of lines."""
    headings, widths = [c.heading for c in columns], [c.width for c in columns]
    sides = "".join("l" if column.left else "r" for column in columns)
    head = [rf"  \begin{{tabular}}{{{sides}}}", r"    \toprule"]
    head += [_line(columns, headings, "b"), r"    \midrule"]
    foot = [r"    \bottomrule", r"  \end{tabular}\par\medskip"]
    body: list[str] = []
    height = frame = max(map(len, headings)) + 2
    for row in zip(*(column.values for column in columns), strict=True):
        entries = list(map(table_layout.lines, row, widths))
        if body and height + max(map(len, entries)) > _PAGE_LINES:
            yield "\n".join([*head, *body, *foot]), height
            body, height = [], frame
        body.append(_line(columns, entries, "t"))
        height += max(map(len, entries))
    yield "\n".join([*head, *body, *foot]), height


def of_table(table: Table) -> str:
    """A table that is too wide goes on below itself, and one that is too long in another float."""
    parts = table_layout.parts(table, _ROOM_EM, _GAP_EM)
    blocks = [block for columns in parts for block in _tabulars(columns)]
    notes = [(rf"  {_text(note)}\par", len(note) // _NOTE_LETTERS + 1) for note in table.notes]
    # They stay below the last rows if one page can hold both.
    ending = [blocks.pop(), *notes]
    if (together := sum(lines for _, lines in ending)) <= _PAGE_LINES:
        ending = [("\n".join(text for text, _ in ending), together)]
    floats: list[list[str]] = [[]]
    height = 0
    for block, lines in blocks + ending:
        if floats[-1] and height + lines > _PAGE_LINES:
            floats, height = [*floats, []], 0
        floats[-1].append(block)
        height += lines
    written = [r"% Needs \usepackage{booktabs}"]
    for n, own in enumerate(floats):
        written += [
            r"\begin{table}[htbp]",
            rf"  \caption{{{_text(table.title)}{', continued' * (n > 0)}}}",
            r"  \centering\footnotesize\setlength{\tabcolsep}{4pt}\smallskip",
            *own,
            r"\end{table}",
        ]
    return "\n".join(written) + "\n"
