"""Finds every key of the type `Reference` in a document, and refuses those that name a path.

It goes by the model's types, so a key that is added later is covered, and it runs before the model
validates anything, so no validator sees a path.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from pydantic import BaseModel

from pqdns.errors import InputError, quoted
from pqdns.scenario import keys
from pqdns.scenario.base import fold
from pqdns.scenario.inputs import BUILTIN, PROFILES, STORE, Reference, stored_file
from pqdns.scenario.problems import KeyPath, Problem, Problems
from pqdns.scenario.settings import Settings

#: The keys that take an upload, and which kind. Any other names a program or a library.
UPLOADS = {"file": "zone", "zone": "zone", "traffic": "traffic", "profile": "paths"}

_MARK = get_args(Reference)[1]
_BUILTIN_NAME = re.compile(rf"{BUILTIN}[\w -]+")

#: Where it is written, the model's key, and the value.
Found = tuple[KeyPath, str, Any]


@cache
def _hints(model: type[BaseModel]) -> dict[str, Any]:
    hints = get_type_hints(model, include_extras=True)
    return {field.alias or name: hints[name] for name, field in model.model_fields.items()}


def find(hint: Any, value: Any, at: KeyPath = (), key: str = "") -> Iterator[Found]:
    origin, arguments = get_origin(hint), get_args(hint)
    if value is None:
        return
    if origin is Annotated:
        is_reference = any(mark is _MARK for mark in arguments[1:])
        yield from [(at, key, value)] if is_reference else find(arguments[0], value, at, key)
    elif origin in (list, tuple, set) and isinstance(value, list):
        for index, item in enumerate(value):
            yield from find(arguments[0], item, (*at, index), key)
    elif origin is dict and isinstance(value, dict):
        for name, item in value.items():
            yield from find(arguments[1], item, (*at, name), key)
    elif origin is not None:
        for argument in arguments:
            yield from find(argument, value, at, key)
    elif isinstance(hint, type) and issubclass(hint, BaseModel) and isinstance(value, dict):
        for written, item in value.items():
            first, dot, rest = written.partition(".")
            if name := keys.spelling(first, list(_hints(hint))):
                inner = find(_hints(hint)[name], {rest: item} if dot else item, (), name)
                yield from (((*at, written, *p[bool(dot) :]), k, v) for p, k, v in inner)


def in_scenario(document: keys.Document) -> Iterator[Found]:
    """In its settings, its axes, their bundles, and the cells that it includes."""
    yield from find(Settings, document)
    matrix = document.get("matrix")
    for axis, values in matrix.items() if isinstance(matrix, dict) else ():
        at = ("matrix", axis)
        if isinstance(values, dict):
            yield from find(dict[str, Settings], values, at)
            continue
        for index, value in enumerate(values if isinstance(values, list) else [values]):
            yield from (((*at, index), k, v) for _, k, v in find(Settings, {axis: value}))
    yield from find(list[Settings], document.get("include"), ("include",))


def refuse_paths(found: Iterator[Found]) -> None:
    problems = [Problem(at, why) for at, key, value in found if (why := _fault(key, value))]
    if problems:
        raise Problems(problems)


def _fault(key: str, value: Any) -> str | None:
    if key == "profile" and fold(value) in PROFILES:
        return None
    if key not in UPLOADS:
        return "this names a program or a file on the server, so only the pqdns command takes it"
    how = "upload it, and name the upload"
    if isinstance(value, str) and value.startswith(STORE):
        try:
            stored_file(value)
        except InputError:
            return "this upload has been deleted, or was made elsewhere; upload the file again"
    elif key == "profile":
        return f"{quoted(value)} is not {' or '.join(PROFILES)}; if it is a file, {how}"
    elif not (isinstance(value, str) and _BUILTIN_NAME.fullmatch(value)):
        return f"{quoted(value)} is a path, which the service does not read; {how}, or builtin:NAME"
    return None
