"""Request bodies, read within limits."""

import io
import json
import math
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from pqdns.errors import BadInput, quoted
from pqdns.scenario.yaml_text import MAX_DEPTH, YamlText, decode
from pqdns_api.config import LIMITS

FILE = {
    "requestBody": {
        "required": True,
        "description": "The file itself, not a form.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}


def json_body(schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


async def _copy(request: Request, target: IO[bytes], limit: int, what: str) -> None:
    size = f"{limit // 2**20:,} MiB" if limit >= 2**20 else f"{limit // 1024} KiB"
    too_large = HTTPException(413, f"{what} is at most {size}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    try:
        async for chunk in request.stream():
            if target.tell() + len(chunk) > limit:
                raise too_large
            target.write(chunk)
    except ClientDisconnect:
        raise HTTPException(400, f"{what} was cut short") from None


@asynccontextmanager
async def as_file(request: Request, scratch: Path, limit: int, what: str) -> AsyncIterator[Path]:
    if request.headers.get("content-type", "").startswith("multipart/"):
        raise HTTPException(415, "send the file itself as the body: curl --data-binary @FILE")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        with (file := Path(folder, "upload")).open("wb") as target:
            await _copy(request, target, limit, what)
        yield file


async def _small_body(request: Request) -> bytes:
    await _copy(request, body := io.BytesIO(), LIMITS.scenario_bytes, "this request's body")
    return body.getvalue()


def _document(request: Request, body: Annotated[bytes, Depends(_small_body)]) -> dict[str, Any]:
    text = decode(body, "the body")
    is_yaml = "yaml" in request.headers.get("content-type", "")
    document = YamlText("the body").read(text) if is_yaml else _json(text)
    if not isinstance(document, dict):
        raise BadInput("the body must be a mapping of keys to values")
    return document


def _json(text: str) -> Any:
    try:
        value = json.loads(text, object_pairs_hook=_unique)
        _check(value, 0)
    except RecursionError:
        raise BadInput(f"the body is nested more than {MAX_DEPTH} deep") from None
    except UnicodeEncodeError:
        raise BadInput("the body holds half of a UTF-16 surrogate pair") from None
    except ValueError as error:
        hint = "YAML needs Content-Type: application/yaml"
        raise BadInput(f"the body is not JSON: {error} ({hint})") from None
    return value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise BadInput(f"{quoted(key)} is set twice")
        mapping[key] = value
    return mapping


def _check(value: Any, depth: int) -> None:
    """What is taken can be stored as JSON, and read again as YAML."""
    if isinstance(value, str):
        value.encode()
    elif isinstance(value, float) and not math.isfinite(value):
        raise ValueError(f"{value} is not a number that JSON has")
    elif isinstance(value, dict | list):
        if depth >= MAX_DEPTH:
            raise RecursionError
        for item in [*value, *value.values()] if isinstance(value, dict) else value:
            _check(item, depth + 1)


DocumentBody = Annotated[dict[str, Any], Depends(_document)]
