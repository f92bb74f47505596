"""Responses that a browser saves. What is in them came from users, so none is run as a page."""

import re
import threading
import zlib
from collections.abc import Iterable
from typing import Any
from urllib.parse import quote

from fastapi import Response
from fastapi.responses import StreamingResponse

TYPES = {
    "json": ("json", "application/json"),
    "csv": ("csv", "text/csv"),
    "markdown": ("md", "text/markdown"),
    "latex": ("tex", "application/x-tex"),
    "svg": ("svg", "image/svg+xml"),
    "pdf": ("pdf", "application/pdf"),
    "png": ("png", "image/png"),
    "html": ("html", "text/html"),
}
FILE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A file",
        "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}
_MAX_STEM = 110
#: Matplotlib's settings are global.
PLOTTING = threading.Lock()


def stem(*parts: str | None) -> str:
    """A file's name that differs if any part does."""
    whole = "-".join(re.findall(r"[\w.]+", " ".join(filter(None, parts))))
    if len(whole) <= _MAX_STEM:
        return whole
    return f"{whole[:_MAX_STEM]}-{zlib.crc32(whole.encode()):08x}"


def headers(name: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    }


def exported(text: str | bytes | Iterable[str], stem: str, form: str) -> Response:
    suffix, media = TYPES[form]
    named = headers(f"{stem}.{suffix}")
    if isinstance(text, str | bytes):
        return Response(text, media_type=media, headers=named)
    return StreamingResponse(text, media_type=media, headers=named)
