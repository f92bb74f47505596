"""stdout holds the result, and stderr everything else."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pqdns.errors import BadInput
from pqdns.text import printable


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def deliver(text: str | Iterable[str], output: Path | None) -> None:
    pieces = [text] if isinstance(text, str) else text
    if output is None:
        sys.stdout.writelines(pieces)
        return
    try:
        with output.open("w", encoding="utf-8") as file:
            file.writelines(pieces)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise BadInput(f"cannot write {output}: {error.strerror}") from None


def deliver_folder(files: dict[str, str], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise BadInput(f"cannot make the folder {folder}: {error.strerror}") from None
    for name, text in files.items():
        deliver(text, folder / name)
        print(folder / name)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str) -> None:
    """With --json, a program that reads stdout still gets one document."""
    tell(f"pqdns: {message}")
    if "--json" in sys.argv[1:]:
        print_json({"error": message})
