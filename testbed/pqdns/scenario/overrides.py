"""`--set KEY=VALUE`."""

from typing import Any

from pqdns.errors import InputError, quoted
from pqdns.scenario import keys
from pqdns.scenario.axes import Axis, Choice, find_axis, read_axes, read_selector
from pqdns.scenario.keys import Document
from pqdns.scenario.model import ScenarioFile
from pqdns.scenario.problems import KeyPath, Problem, Problems, problem
from pqdns.scenario.settings import Settings
from pqdns.scenario.yaml_text import YamlText

# Any other change makes a different experiment from the one that was published.
_SAME_EXPERIMENT = ("name", "description", "rounds", "seed", "capture", "workload.queries")


def apply(document: Document, override: str) -> Document:
    """Setting an axis, or the key that it varies, replaces the axis's values."""
    key, equals, text = (part.strip() for part in override.partition("="))
    if not (key and equals and text):
        raise InputError(f"--set {quoted(override)}: write KEY=VALUE, like network.delay=10ms")
    value = YamlText(f"--set {key}").read(text)
    matrix = document.get("matrix")
    axes = read_axes(matrix) if isinstance(matrix, dict) else []
    try:
        if axis := find_axis(axes, key.removeprefix("matrix.")):
            return _narrow(document, axes, axis, value)
        for path, (inner, _) in keys.assignments(ScenarioFile, {key: value}, ()).items():
            document = _set(document, axes, path, inner)
    except Problems as error:
        raise InputError(f"--set {key}: {error.problems[0].message}") from None
    return document


def with_advice(found: Problem, value: Any) -> Problem:
    """For a value that `--set` gave, and that a cell could not take."""
    parts = value.split(",") if isinstance(value, str) else value
    if not isinstance(parts, list) or len(parts) < 2 or isinstance(parts[0], dict):
        return found
    advice = f"to compare several values, write --set 'matrix.{keys.dotted(found.path)}=[A, B]'"
    return Problem(found.path, f"{found.message}; {advice}")


def _set(document: Document, axes: list[Axis], path: KeyPath, value: Any) -> Document:
    for axis in axes:
        if any(keys.overlap(path, varied) for varied in axis.paths()):
            raise problem(path, f"the axis {axis.name} sets this; choose with --set {axis.name}=…")
    if keys.dotted(path) not in _SAME_EXPERIMENT and path[0] != "published":
        document = _unpublished(document)
    changed: Document = keys.with_value(document, path, value)
    return changed


def _unpublished(document: Document) -> Document:
    return {key: value for key, value in document.items() if key != "published"}


def _chosen(axis: Axis, value: Any) -> list[Choice]:
    """A comma may part several values, or be within one."""
    if isinstance(value, list):
        return [axis.choice(item, ()) for item in value]
    if not (isinstance(value, str) and "," in value):
        return [axis.choice(value, ())]
    readings, refusal = [], None
    for parts in ([value], value.split(",")):
        try:
            readings.append([axis.choice(YamlText("--set").read(part), ()) for part in parts])
        except Problems as error:
            refusal = error
    if len(readings) == 1:
        return readings[0]
    raise refusal or problem((), f"{quoted(value)} could be one value or several; write [a, b]")


def _unnamed(document: Document, axis: Axis) -> str | None:
    """The axis's value in an included cell that does not name one."""
    if axis.path is None:
        return None
    value = keys.value_at(document, axis.path)
    value = keys.value_at(Settings().model_dump(), axis.path) if value is None else value
    return None if value is None else axis.choice(value, ()).identity


def _narrow(document: Document, axes: list[Axis], axis: Axis, value: Any) -> Document:
    chosen = _chosen(axis, value)
    kept = {choice.identity for choice in chosen}
    old = document["matrix"][axis.name]
    new = [c.written for c in chosen] if axis.path else {c.written: old[c.written] for c in chosen}

    def narrowed(entry: Any) -> Any:
        """The entry with only the values that remain, or None if none does."""
        if not isinstance(entry, dict):
            return entry
        for key, named in entry.items():
            if find_axis(axes, key) is axis:
                wanted = read_selector(axes, {key: named}, ())[axis.name]
                if wanted <= kept:
                    return entry
                left = [c.written for c in chosen if c.identity in wanted]
                return entry | {key: left} if left else None
        return entry

    document = document | {"matrix": document["matrix"] | {axis.name: new}}
    if isinstance(document.get("include"), list) and _unnamed(document, axis) not in kept:
        document["include"] = [
            entry
            for entry in document["include"]
            if not isinstance(entry, dict) or any(find_axis(axes, key) is axis for key in entry)
        ]
    for name in ("exclude", "include"):
        if isinstance(document.get(name), list):
            document[name] = [e for e in map(narrowed, document[name]) if e is not None]
    if not kept <= axis.by_identity.keys():
        return _unpublished(document)
    figures = keys.value_at(document, ("published", "figures"))
    if isinstance(figures, list) and all(isinstance(entry, dict) for entry in figures):
        cells = [narrowed(entry.get("cell", {})) for entry in figures]
        left = [f | {"cell": c} for f, c in zip(figures, cells, strict=True) if c is not None]
        document["published"] = document["published"] | {"figures": left}
    return document
