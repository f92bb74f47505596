"""Key paths in a scenario document: their spelling, and setting one."""

from collections.abc import Iterator
from functools import cache
from typing import Any, get_args, get_origin

from pydantic import BaseModel, TypeAdapter
from pydantic.fields import FieldInfo

from pqdns.errors import unknown
from pqdns.scenario.problems import KeyPath, Problem, Problems

Document = dict[str, Any]


def fields(model: type[BaseModel]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def section(field: FieldInfo) -> type[BaseModel] | None:
    """The model of a field's value, or of its items."""
    kinds = _kinds(field.annotation)
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def holds(field: FieldInfo, container: type) -> bool:
    return any(get_origin(kind) is container for kind in _kinds(field.annotation))


def _kinds(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not dict:
        for argument in get_args(annotation):
            yield from _kinds(argument)


def spelling(key: str, choices: list[str]) -> str | None:
    """The choice that `key` is, letter case and word separators aside."""

    def letters(text: str) -> str:
        return "".join(c for c in text.lower() if c not in " _-")

    return next((choice for choice in choices if letters(choice) == letters(key)), None)


def resolve(model: type[BaseModel], dotted: str) -> tuple[KeyPath, FieldInfo]:
    """The path that a dotted key names, and the last field on it."""
    first, dot, rest = dotted.partition(".")
    known = fields(model)
    key = spelling(first, list(known))
    if key is None:
        raise ValueError(unknown("key", first, known))
    field = known[key]
    if not dot:
        return (key,), field
    inner = section(field)
    if inner is not None and not holds(field, list):
        path, field = resolve(inner, rest)
        return (key, *path), field
    if holds(field, dict):
        return (key, rest), field
    raise ValueError(f"{key} has no keys inside it")


def assignments(
    model: type[BaseModel], document: Document, at: KeyPath
) -> dict[KeyPath, tuple[Any, KeyPath]]:
    """Each setting in a nested or dotted document: its path, value, and place as written."""
    found: dict[KeyPath, tuple[Any, KeyPath]] = {}
    seen: set[KeyPath] = set()
    problems: list[Problem] = []
    for written, value in document.items():
        place = (*at, written)
        try:
            for path, entry in _assignments_under(model, written, value, place).items():
                inner = [(*path, key) for key in entry[0]] if isinstance(entry[0], dict) else []
                for taken in (path, *inner):
                    if taken in seen:
                        raise ValueError(f"{dotted(taken)} is set twice")
                    seen.add(taken)
                found[path] = entry
        except ValueError as error:
            problems.append(Problem(place, str(error)))
        except Problems as inner:
            problems += inner.problems
    if problems:
        raise Problems(problems)
    return found


def _assignments_under(
    model: type[BaseModel], written: str, value: Any, place: KeyPath
) -> dict[KeyPath, tuple[Any, KeyPath]]:
    path, field = resolve(model, written)
    inner = section(field)
    if inner is not None and holds(field, list) and isinstance(value, list):
        value = [
            nested(assignments(inner, item, (*place, index))) if isinstance(item, dict) else item
            for index, item in enumerate(value)
        ]
    elif inner is not None and not holds(field, list) and isinstance(value, dict | None):
        if value or not _is_switch(field, inner):
            return {(*path, *p): e for p, e in assignments(inner, value or {}, place).items()}
    elif value is None and field.default is not None:
        if not (holds(field, list) or holds(field, dict)):
            raise ValueError("has no value")
        return {}
    return {path: (value, place)}


def _is_switch(field: FieldInfo, inner: type[BaseModel]) -> bool:
    """A section such as `ramp`, which `{}` turns on and null turns off."""
    return field.default is None and not any(f.is_required() for f in inner.model_fields.values())


def nested(found: dict[KeyPath, tuple[Any, KeyPath]]) -> Document:
    document: Document = {}
    for path, (value, _) in found.items():
        # Dotted keys may have begun this mapping.
        if isinstance(begun := value_at(document, path), dict) and isinstance(value, dict | None):
            value = begun | (value or {})
        document = with_value(document, path, value)
    return document


def with_value(document: Any, path: KeyPath, value: Any) -> Any:
    """A copy of `document` with one value set; what it does not touch is shared."""
    if not path:
        return value
    outer = document if isinstance(document, dict) else {}
    return outer | {path[0]: with_value(outer.get(path[0]), path[1:], value)}


def value_at(document: Any, path: KeyPath) -> Any:
    for key in path:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def overlap(one: KeyPath, other: KeyPath) -> bool:
    return all(a == b for a, b in zip(one, other, strict=False))


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def flatten(document: Document, prefix: str = "") -> Document:
    """A nested document with dotted keys."""
    flat: Document = {}
    for key, value in document.items():
        if isinstance(value, dict):
            flat |= flatten(value, f"{prefix}{key}.")
        else:
            flat[prefix + key] = value
    return flat


def canonical(model: type[BaseModel], path: KeyPath, value: Any) -> Any:
    """A value as the model would write it back: `10 MS` is `10ms`."""
    field = fields(model)[str(path[0])]
    inner = section(field)
    if inner is not None and path[1:]:
        return canonical(inner, path[1:], value)
    adapter = _adapter(model, str(path[0]))
    return adapter.dump_python(adapter.validate_python(with_value({}, path[1:], value)))


def default(model: type[BaseModel], key: str) -> Any:
    """A key's default, as a scenario would write it."""
    return _adapter(model, key).dump_python(fields(model)[key].default)


@cache
def _adapter(model: type[BaseModel], key: str) -> TypeAdapter[Any]:
    return TypeAdapter(fields(model)[key].rebuild_annotation())
