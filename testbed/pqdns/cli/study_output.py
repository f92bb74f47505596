"""How the studies' verbs print and export."""

import os
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import typer

from pqdns.cli.output import SUFFIXES, deliver, tell
from pqdns.errors import InputError
from pqdns.text import printable

if TYPE_CHECKING:
    from pydantic import BaseModel

    from pqdns.studies.document import Document


class Format(StrEnum):
    json = "json"
    csv = "csv"
    markdown = "markdown"
    latex = "latex"
    svg = "svg"
    html = "html"
    pdf = "pdf"
    png = "png"


FormatOption = Annotated[
    Format | None, typer.Option("--format", case_sensitive=False, help="In place of the tables.")
]
OutputOption = Annotated[
    list[Path] | None,
    typer.Option(
        "-o", "--output", metavar="FILE", help="Also write FILE, in the format of its suffix."
    ),
]


@dataclass(frozen=True)
class Outputs:
    #: None is tables for the terminal.
    stdout: Format | None
    files: dict[Path, Format]

    @classmethod
    def of(cls, form: Format | None, files: list[Path] | None, as_json: bool) -> Self:
        """Call this first, so that a mistyped name does not cost a study's minutes."""
        if as_json and form not in (None, Format.json) and not files:
            raise InputError(f"--json and --format {form} both want stdout; add -o FILE")
        chosen = {}
        for file in files or ():
            if not (own := form or SUFFIXES.get(file.suffix.lower())):
                raise InputError(f"{file}: give --format, or end it in {', '.join(SUFFIXES)}")
            if file.is_dir():
                raise InputError(f"cannot write {file}: it is a folder")
            if not (file.exists() or (file.parent.is_dir() and os.access(file.parent, os.W_OK))):
                raise InputError(f"cannot write {file}: {file.parent} is not a writable folder")
            chosen[file] = Format(own)
        return cls(Format.json if as_json else None if files else form, chosen)

    def emit(self, result: "BaseModel", document: "Document") -> None:
        from pqdns.report import terminal
        from pqdns.studies.document import export, picture

        def written(form: Format) -> str | bytes:
            name: Any = form.value
            if form in (Format.pdf, Format.png):
                return picture(document, name)
            return export(result, document, name)

        for file, form in self.files.items():
            deliver(written(form), file)
            tell(f"Wrote {file}")
        if self.stdout is not None:
            deliver(written(self.stdout), None)
        else:
            for paragraph in document.paragraphs:
                print(printable(paragraph), end="\n\n")
            terminal.show(*document.tables)
