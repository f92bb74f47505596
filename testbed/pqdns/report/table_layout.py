"""Divides a table into parts that fit a page, so that no column or digit is cut off."""

import math
import textwrap
import unicodedata
from dataclasses import dataclass

from pqdns.report.rows import Table

#: In em: a longer value wraps. No number is so long.
_WIDEST = 17.0
#: Each part repeats the columns that name a row, unless they take more than this share of it.
_NAMES_SHARE = 0.62
_NARROW = frozenset(" fijlrt.,:;'!|()[]-")
_WIDE = frozenset("mwMW%@<>+=&#\N{MULTIPLICATION SIGN}→≥≤")


def ems(text: str) -> float:
    """A little more than it takes in TeX's Computer Modern at 8 points."""

    def letter(c: str) -> float:
        if c in _WIDE or unicodedata.east_asian_width(c) in "WF":
            return 1.1 if c in "MW" else 0.92
        return 0.42 if c in _NARROW else 0.55 if c.isdigit() else 0.6 if c.islower() else 0.84

    return sum(map(letter, text))


def lines(text: str, width: float) -> list[str]:
    """Broken between words where it can be."""
    text = " ".join(text.split())
    if ems(text) <= width:
        return [text]
    for letters in range(math.ceil(width / ems("i")), 1, -1):
        found = textwrap.wrap(text, letters)
        if max(map(ems, found)) <= width:
            return found
    return list(text)


@dataclass(frozen=True)
class Column:
    header: str
    values: list[str]
    left: bool

    @property
    def width(self) -> float:
        """A heading takes as many lines as it must, up to about four."""
        words = self.header.replace("/", "/ ").split()
        return min(max([ems(self.header) / 3, *map(ems, [*words, *self.values])]), _WIDEST)

    @property
    def heading(self) -> list[str]:
        found = [""]
        for word in self.header.replace("/", "/\0").replace(" ", "\0 ").split("\0"):
            if ems(found[-1] + word) <= self.width or not found[-1]:
                found[-1] += word
            else:
                found.append(word.strip())
        return [line for own in found for line in lines(own, self.width)]

    def wraps(self, value: str) -> bool:
        return ems(value) > _WIDEST


def parts(table: Table, room: float, gap: float) -> list[list[Column]]:
    """`room` is the page's width and `gap` that between columns, in em.

    Each part says which row is which, and has the notes, which mark invalid and modelled rows.
    """

    def width(own: list[Column]) -> float:
        return sum(column.width + gap for column in own)

    columns = [
        Column(header, [row[n] for row in table.rows], left)
        for n, (header, left) in enumerate(zip(table.headers, table.left_aligned(), strict=True))
    ]
    if width(columns) <= room:
        return [columns]
    notes = columns[-1:] if table.headers[-1] == "note" else []
    names, rest = columns[: table.text_columns], columns[table.text_columns : -len(notes) or None]
    widest = max((column.width + gap for column in rest), default=room)
    if not names or width(names + notes) > min(_NAMES_SHARE * room, room - widest):
        numbers = Column("row", [str(n + 1) for n in range(len(table.rows))], False)
        names, rest = [numbers], names + rest

    # An interval stays beside its figure.
    groups: list[list[Column]] = []
    for column in rest:
        beside = groups and "interval" in column.header
        if not (beside and width([*names, *groups[-1], column, *notes]) <= room):
            groups.append([])
        groups[-1].append(column)

    def packed(limit: float) -> list[list[Column]]:
        found: list[list[Column]] = [[]]
        for group in groups:
            if found[-1] and width([*names, *found[-1], *group, *notes]) > limit:
                found.append([])
            found[-1] += group
        return found

    # As even as they can be, so that the last is not a column alone.
    fewest = packed(room)
    tighter = (packed(room * share / 20) for share in range(10, 20))
    even = next((own for own in tighter if len(own) == len(fewest)), fewest)
    return [[*names, *own, *notes] for own in even]
