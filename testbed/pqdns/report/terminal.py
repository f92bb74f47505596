"""Tables for the terminal."""

import textwrap

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from pqdns.report.rows import Table
from pqdns.text import printable

_STYLES = {
    "ok": None,
    "insecure": "yellow",
    "unsupported": "yellow",
    "invalid": "bold red",
    "error": "bold red",
}
_ANY_WIDTH = 10_000
_HEADING_WIDTH = 12


def show(*tables: Table) -> None:
    for n, table in enumerate(tables):
        if n:
            print()
        _show(table)


def _wrapped(header: str) -> str:
    """A column of figures is narrow, so its heading takes several lines."""
    parts = header.replace(" ", "\n", 1).replace("/", "/\n").split("\n")
    width = max(_HEADING_WIDTH, *map(len, header.replace("/", "/ ").split()), 0)
    return "\n".join(textwrap.fill(part, width, break_on_hyphens=False) for part in parts)


def _show(table: Table) -> None:
    console = Console(highlight=False)
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for header, left in zip(table.headers, table.left_aligned(), strict=True):
        lines = header if left else _wrapped(header)
        grid.add_column(Text(printable(lines)), justify="left" if left else "right", no_wrap=True)
    for row, status in zip(table.rows, table.statuses, strict=True):
        grid.add_row(*(Text(printable(value)) for value in row), style=_STYLES[status])
    # Rich would cut digits off to fit a narrow window. A long line is the lesser evil.
    needed = console.measure(grid, options=console.options.update_width(_ANY_WIDTH)).maximum
    console.width = max(console.width, needed)
    console.print(Text(printable(table.title), style="bold"), soft_wrap=True)
    console.print(grid)
    if table.notes:
        console.print()
    for note in table.notes:
        console.print(Text(printable(note), style="dim"), soft_wrap=True)
