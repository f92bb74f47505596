"""A table as rows of text. It knows nothing of runs, so a command can print one without Polars."""

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pqdns.runs.records import Status

MISSING = "-"


@dataclass
class Table:
    title: str
    headers: list[str]
    #: How many columns, from the left, hold text rather than numbers.
    text_columns: int
    rows: list[list[str]] = field(default_factory=list)
    statuses: list["Status"] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    _footnotes: dict[str, str] = field(default_factory=dict)

    def left_aligned(self) -> list[bool]:
        return [n < self.text_columns or h == "note" for n, h in enumerate(self.headers)]

    def add(self, *row: str, status: "Status" = "ok") -> None:
        self.rows.append(list(row))
        self.statuses.append(status)

    def footnote(self, text: str) -> str:
        if text not in self._footnotes:
            self._footnotes[text] = f"[{len(self._footnotes) + 1}]"
            self.notes.append(f"{self._footnotes[text]} {text}")
        return self._footnotes[text]


def label(value: Any) -> str:
    """An axis value, as one line of text."""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return ", ".join(value) or "none"
    return MISSING if value is None else value if isinstance(value, str) else json.dumps(value)
