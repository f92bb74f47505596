"""Responses that a browser saves. What is in them came from users, so none is run as a page."""

import threading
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
    "html": ("html", "text/html"),
}
FILE: dict[int | str, dict[str, Any]] = {
    200: {
        "description": "A file",
        "content": {"*/*": {"schema": {"type": "string", "format": "binary"}}},
    }
}
#: Matplotlib's settings are global.
PLOTTING = threading.Lock()


def headers(name: str) -> dict[str, str]:
    return {
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": "sandbox; default-src 'none'; style-src 'unsafe-inline'",
    }


def exported(text: str | Iterable[str], stem: str, form: str) -> Response:
    suffix, media = TYPES[form]
    kind = Response if isinstance(text, str) else StreamingResponse
    return kind(text, media_type=media, headers=headers(f"{stem}.{suffix}"))
