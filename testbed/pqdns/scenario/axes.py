"""A matrix's axes, and the entries (`exclude`, `include`, `published`) that name their values."""

import json
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

from pydantic import ValidationError

from pqdns.algorithms import NUMBERS
from pqdns.errors import quoted, unknown
from pqdns.scenario import keys
from pqdns.scenario.base import fold
from pqdns.scenario.problems import KeyPath, Problem, Problems, from_validation, problem
from pqdns.scenario.settings import Settings
from pqdns.text import printable

MAX_LABEL = 60


@dataclass(frozen=True)
class Choice:
    """One value of an axis."""

    #: The value, or the bundle's name, as written.
    written: Any
    #: Equal for two spellings of one value.
    identity: str
    sets: dict[KeyPath, Any]


@dataclass(frozen=True)
class Axis:
    name: str
    #: The setting that it varies, or None if its choices are named bundles.
    path: KeyPath | None
    choices: list[Choice]

    def paths(self) -> set[KeyPath]:
        return {path for choice in self.choices for path in choice.sets}

    @cached_property
    def by_identity(self) -> dict[str, Choice]:
        return {choice.identity: choice for choice in self.choices}

    def choice(self, value: Any, at: KeyPath) -> Choice:
        """The choice that `value` spells. On a key axis it need not be one of the listed ones."""
        if self.path is not None:
            return key_choice(self.path, value, at)
        if choice := self.by_identity.get(fold(value)):
            return choice
        raise problem(at, unknown("bundle", value, [c.written for c in self.choices]))


def read_axes(matrix: dict[str, Any]) -> list[Axis]:
    axes, problems = [], []
    for name, values in matrix.items():
        try:
            axes.append(_read_axis(name, values, ("matrix", name)))
        except Problems as error:
            problems += error.problems
    for one, other in combinations(axes, 2):
        for path in one.paths():
            if any(keys.overlap(path, theirs) for theirs in other.paths()):
                message = f"the axis {one.name} sets {keys.dotted(path)} too"
                problems.append(Problem(("matrix", other.name), message))
    if problems:
        raise Problems(problems)
    return axes


def _read_axis(name: str, values: Any, at: KeyPath) -> Axis:
    if values is None or values in ([], {}):
        raise problem(at, "an axis needs at least one value")
    if isinstance(values, dict):
        _check_label(name, at)
        axis = Axis(name, None, [_bundle(n, body, (*at, n)) for n, body in values.items()])
    else:
        path = setting_path(name, at)
        listed = values if isinstance(values, list) else [values]
        axis = Axis(name, path, [key_choice(path, v, (*at, i)) for i, v in enumerate(listed)])
    seen: set[str] = set()
    for choice in axis.choices:
        if choice.identity in seen:
            raise problem(at, f"{quoted(choice.written)} is listed twice")
        seen.add(choice.identity)
    return axis


def _check_label(label: str, at: KeyPath) -> None:
    if not (
        label.strip()
        and printable(label) == label
        and "\n" not in label
        and len(label) <= MAX_LABEL
    ):
        raise problem(at, f"a label is 1 to {MAX_LABEL} printable characters")


def _bundle(name: str, body: Any, at: KeyPath) -> Choice:
    _check_label(name, at)
    if not isinstance(body, dict | None):
        raise problem(at, "a bundle is a mapping of keys to values, like {network.delay: 10ms}")
    found = keys.assignments(Settings, body or {}, at)
    for path, (value, place) in found.items():
        _canonical(path, value, place)
    return Choice(name, fold(name), {path: value for path, (value, _) in found.items()})


def setting_path(key: str, at: KeyPath) -> KeyPath:
    try:
        return keys.resolve(Settings, key)[0]
    except ValueError as error:
        raise problem(at, str(error)) from None


def key_choice(path: KeyPath, value: Any, at: KeyPath) -> Choice:
    found = keys.assignments(Settings, {keys.dotted(path): value}, at[:-1])
    sets = {inner: inner_value for inner, (inner_value, _) in found.items()}
    parts = {keys.dotted(inner): _canonical(inner, v, at) for inner, v in sets.items()}
    canonical = parts.get(keys.dotted(path), parts)
    identity = canonical if isinstance(canonical, str) else json.dumps(canonical, sort_keys=True)
    # Tables, notes and labels know an algorithm by our name, not by liboqs's.
    is_respelt = identity in NUMBERS and fold(value) != identity
    return Choice(identity if is_respelt else value, identity, sets)


def _canonical(path: KeyPath, value: Any, at: KeyPath) -> Any:
    """One value, checked alone: whether it suits the other settings is for each cell to say."""
    try:
        return keys.canonical(Settings, path, value)
    except ValidationError as error:
        raise Problems([Problem(at, p.message) for p in from_validation(error)]) from None


def find_axis(axes: list[Axis], key: str) -> Axis | None:
    name = keys.spelling(key, [axis.name for axis in axes])
    return next((axis for axis in axes if axis.name == name), None)


#: Matches the cells that have one of these identities on each of these axes.
Selector = dict[str, set[str]]


class Index:
    """Finds the cells that a selector matches, without looking at each."""

    def __init__(self, rows: list[dict[str, Choice]]) -> None:
        self._all = set(range(len(rows)))
        self._having: dict[tuple[str, str], set[int]] = defaultdict(set)
        for position, row in enumerate(rows):
            for name, choice in row.items():
                self._having[name, choice.identity].add(position)

    def positions(self, selector: Selector) -> set[int]:
        found = self._all
        for name, wanted in selector.items():
            found = set().union(*(found & self._having[name, identity] for identity in wanted))
        return found


def read_selector(axes: list[Axis], entry: dict[str, Any], at: KeyPath) -> Selector:
    identities = {}
    for key, value in entry.items():
        axis = find_axis(axes, key)
        if axis is None:
            raise problem((*at, key), unknown("axis", key, [a.name for a in axes]))
        # A list is several values, unless the axis has that very list as one of its values.
        several = isinstance(value, list) and all(c.written != value for c in axis.choices)
        values = value if several else [value]
        identities[axis.name] = {axis.choice(v, (*at, key)).identity for v in values}
    return identities
