"""From a scenario's name or file, and `--set` overrides, to its cells."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import takewhile
from pathlib import Path

from pydantic import ValidationError

from pqdns.errors import InputError
from pqdns.scenario import keys, overrides
from pqdns.scenario.definitions import Definitions
from pqdns.scenario.inputs import scenario_file
from pqdns.scenario.matrix import Scenario, expand
from pqdns.scenario.model import ScenarioFile
from pqdns.scenario.problems import MAX_SHOWN, KeyPath, Problem, Problems, from_validation, problem
from pqdns.scenario.settings import Settings
from pqdns.scenario.yaml_text import MAX_BYTES, YamlText


def load(source: str, sets: Sequence[str] = ()) -> Scenario:
    file = scenario_file(source)
    return _scenario(_bytes_of(file, source), source, file.absolute().parent, sets)


def from_text(text: str, sets: Sequence[str] = ()) -> Scenario:
    """Its paths are relative to the working directory."""
    return _scenario(text.encode(errors="replace"), "scenario", Path.cwd(), sets)


def _scenario(data: bytes, source: str, folder: Path, sets: Sequence[str]) -> Scenario:
    with _reading(data, source) as (original, lines):
        document = original
        for override in sets:
            document = overrides.apply(document, override)
        try:
            return expand(document, folder)
        except Problems as error:
            raise Problems(
                [_traced(p, original, document, lines) for p in error.problems]
            ) from None


def _traced(
    found: Problem, original: keys.Document, document: keys.Document, lines: dict[KeyPath, int]
) -> Problem:
    """Notes in `lines` whether `--set` gave the value."""
    key = found.path
    if is_setting := bool(key) and key[0] in keys.fields(Settings):
        # A list is set whole.
        key = tuple(takewhile(lambda part: isinstance(part, str), key))
    if (value := keys.value_at(document, key)) == keys.value_at(original, key):
        return found
    lines[found.path] = 0
    return overrides.with_advice(found, value) if is_setting and key == found.path else found


def load_definitions(file: Path) -> Definitions:
    """A file's `modelled` and `plugin` sections. It need have no other key, not even `name`."""
    with _reading(_bytes_of(file, str(file)), str(file)) as (document, _):
        try:
            found = Definitions.within(document)
        except ValidationError as error:
            raise Problems(from_validation(error)) from None
        if not (found.modelled or found.plugin):
            raise problem((), "it has neither a `modelled` nor a `plugin` section")
    plugin = found.plugin and found.plugin.under(file.absolute().parent)
    return found.model_copy(update={"plugin": plugin})


def _bytes_of(file: Path, source: str) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None


@contextmanager
def _reading(data: bytes, source: str) -> Iterator[tuple[keys.Document, dict[KeyPath, int]]]:
    """Gives the document and the line of each key. Problems raised meanwhile get their lines."""
    text = YamlText(source)
    written = text.read(data)
    lines = text.lines
    try:
        if not isinstance(written, dict):
            raise problem((), "a scenario is a mapping of keys to values, with at least `name`")
        found = keys.assignments(ScenarioFile, written, ())
        lines |= {path: lines[place] for path, (_, place) in found.items() if place in lines}
        yield keys.nested(found), lines
    except Problems as error:
        shown = [_located(source, lines, p) for p in error.problems[:MAX_SHOWN]]
        if more := len(error.problems) - len(shown):
            shown.append(f"and {more} more")
        raise InputError("\n".join(shown)) from None


def from_document(written: keys.Document, folder: Path) -> Scenario:
    """A scenario that is already data, as JSON gives it."""
    return expand(keys.nested(keys.assignments(ScenarioFile, written, ())), folder)


def _located(source: str, lines: dict[KeyPath, int], found: Problem) -> str:
    """Line 0 stands for a value that `--set` gave."""
    path = found.path
    while path and path not in lines:
        path = path[:-1]
    if not path:
        return f"{source}: {found}"
    return f"{source}:{lines[path]}: {found}" if lines[path] else f"--set {found}"
