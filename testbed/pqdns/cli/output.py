"""stdout holds the result, and stderr everything else."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pqdns import files
from pqdns.errors import InputError
from pqdns.text import printable

#: The format that a file's name asks for.
SUFFIXES = {f".{form}": form for form in ("json", "csv", "markdown", "latex", "svg", "html")}
SUFFIXES |= {".pdf": "pdf", ".png": "png", ".md": "markdown", ".tex": "latex", ".htm": "html"}


def print_json(document: Any) -> None:
    print(json.dumps(document, indent=2))


def deliver(text: str | bytes | Iterable[str], output: Path | None) -> None:
    if isinstance(text, bytes) and output is None and sys.stdout.isatty():
        raise InputError("this format is not text: give -o FILE")
    if output is None and not isinstance(text, bytes):
        sys.stdout.writelines([text] if isinstance(text, str) else text)
        return
    texts = [text] if isinstance(text, str | bytes) else text
    pieces = (piece if isinstance(piece, bytes) else piece.encode() for piece in texts)
    if output is None:
        sys.stdout.buffer.writelines(pieces)
        return
    try:
        if output.is_symlink() or (output.exists() and not _is_replaceable(output)):
            with files.naming(output), output.open("wb") as file:
                file.writelines(pieces)
        else:
            files.write(output, pieces)
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"cannot write {output}: {error.strerror}") from None


def _is_replaceable(file: Path) -> bool:
    """So that a full disk does not cost what it held. /dev/null, for one, is not."""
    return file.is_file() and os.access(file, os.W_OK) and os.access(file.parent, os.W_OK)


def deliver_folder(texts: dict[str, str], folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
    for name, text in texts.items():
        deliver(text, folder / name)
        print(folder / name)


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


def fail(message: str) -> None:
    """With --json, a program that reads stdout still gets one document."""
    tell(f"pqdns: {message}")
    try:
        if "--json" in sys.argv[1:]:
            print_json({"error": message})
        sys.stdout.flush()
    except OSError:
        # stdout is what failed, and Python would complain of it again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
