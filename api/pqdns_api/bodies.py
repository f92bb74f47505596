"""Request bodies, read within limits."""

import io
import json
import math
import os
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from starlette.requests import ClientDisconnect

from pqdns.errors import InputError, quoted
from pqdns.scenario.yaml_text import MAX_DEPTH, YamlText
from pqdns_api.config import LIMITS

_BINARY = {"type": "string", "format": "binary"}
FILE = {
    "requestBody": {
        "required": True,
        "description": "The file itself, not a form.",
        "content": {"application/octet-stream": {"schema": _BINARY}},
    }
}
FILES = {
    "requestBody": {
        "required": True,
        "description": "One file itself, or a form of one or more.",
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {
                "schema": {
                    "type": "object",
                    "properties": {"file": {"type": "array", "items": _BINARY}},
                }
            },
        },
    }
}


def json_body(schema: dict[str, Any]) -> dict[str, Any]:
    return {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}}


async def _copy(request: Request, write: Callable[[bytes], int], limit: int, what: str) -> None:
    size = f"{limit // 2**20:,} MiB" if limit >= 2**20 else f"{limit // 1024} KiB"
    too_large = HTTPException(413, f"{what} is at most {size}")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0
    try:
        async for chunk in request.stream():
            if (received := received + len(chunk)) > limit:
                raise too_large
            write(chunk)
    except ClientDisconnect:
        raise HTTPException(400, f"{what} was cut short") from None


def is_form(request: Request) -> bool:
    return request.headers.get("content-type", "").lower().startswith("multipart/")


@asynccontextmanager
async def as_file(request: Request, scratch: Path, limit: int, what: str) -> AsyncIterator[Path]:
    if is_form(request):
        raise HTTPException(415, "send the file itself as the body: curl --data-binary @FILE")
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        with (file := Path(folder, "upload")).open("wb") as target:
            await _copy(request, target.write, limit, what)
        yield file


@asynccontextmanager
async def as_files(
    request: Request, scratch: Path, limit: int, most: int, what: str
) -> AsyncIterator[dict[Path, str | None]]:
    """The files of a form, each with its sender's name for it, or else the body as one file."""
    if not is_form(request):
        async with as_file(request, scratch, limit, what) as file:
            yield {file: None}
        return
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        yield await _form(request, folder, limit, most, what)


async def _form(
    request: Request, folder: str, limit: int, most: int, what: str
) -> dict[Path, str | None]:
    from python_multipart.exceptions import FormParserError
    from python_multipart.multipart import Field, File, FormParser, parse_options_header

    files: dict[Path, str | None] = {}
    ended: list[bool] = []

    def refuse(field: Field) -> None:
        name = quoted((field.field_name or b"").decode(errors="replace"))
        raise InputError(f"{name} is not a file; options go in the URL, and files as -F file=@FILE")

    def keep(file: File) -> None:
        if len(files) == most:
            raise HTTPException(413, f"{what} is at most {most:,} files")
        if file.in_memory:
            file.flush_to_disk()
        file.close()
        name = (file.file_name or b"").decode(errors="replace")
        files[Path(os.fsdecode(file.actual_file_name or b""))] = name or None

    try:
        _, parameters = parse_options_header(request.headers["content-type"])
        parser = FormParser(
            "multipart/form-data",
            refuse,
            keep,
            on_end=lambda: ended.append(True),
            boundary=parameters.get(b"boundary"),
            config={"UPLOAD_DIR": folder, "UPLOAD_DELETE_TMP": False},
        )
        await _copy(request, parser.write, limit, what)
    except FormParserError as error:
        raise InputError(f"the form cannot be read: {error}") from None
    if not (ended and files):
        raise InputError("the form has no file, or was cut short")
    return files


async def _small_body(request: Request) -> bytes:
    body = io.BytesIO()
    await _copy(request, body.write, LIMITS.scenario_bytes, "this request's body")
    return body.getvalue()


def _document(request: Request, body: Annotated[bytes, Depends(_small_body)]) -> dict[str, Any]:
    is_yaml = "yaml" in request.headers.get("content-type", "")
    document = YamlText("the body").read(body) if is_yaml else _json(body)
    if not isinstance(document, dict):
        raise InputError("the body must be a mapping of keys to values")
    return document


def _json(body: bytes) -> Any:
    try:
        value = json.loads(body, object_pairs_hook=_unique)
        _check(value, 0)
    except RecursionError:
        raise InputError(f"the body is nested more than {MAX_DEPTH} deep") from None
    except UnicodeEncodeError:
        raise InputError("the body holds half of a UTF-16 surrogate pair") from None
    except ValueError as error:
        hint = "YAML needs Content-Type: application/yaml"
        raise InputError(f"the body is not JSON: {error} ({hint})") from None
    return value


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise InputError(f"{quoted(key)} is set twice")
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
