"""What a scenario's cells make of its keys, for a form to show beside them."""

from typing import Any

from pydantic import ValidationError

from pqdns.scenario import keys
from pqdns.scenario.matrix import Scenario
from pqdns.scenario.problems import KeyPath
from pqdns.scenario.settings import Settings

#: None of their keys can be left out alone.
_WHOLE_SECTIONS = ("modelled", "plugin")


def _written(scenario: Scenario) -> list[KeyPath]:
    own = keys.fields(Settings)
    settings = {key: value for key, value in scenario.document.items() if key in own}
    paths = keys.assignments(Settings, settings, ())
    return list(dict.fromkeys(p[:1] if p[0] in _WHOLE_SECTIONS else p for p in paths))


def implied(scenario: Scenario) -> dict[str, Any]:
    """By dotted key, the defaults that other keys change in every cell, such as `workload.kind`."""
    usual = keys.flatten(Settings().model_dump(mode="json"))
    given = {keys.dotted(path) for path in _written(scenario)}
    cells = [keys.flatten(cell.settings.model_dump(mode="json")) for cell in scenario.cells]
    return {
        key: value
        for key, value in cells[0].items()
        if key not in given
        and value != usual.get(key, value)
        and all(cell.get(key) == value for cell in cells)
    }


def unused(scenario: Scenario) -> list[str]:
    """The dotted keys that are set, and without which every cell would measure the same."""
    following = [tuple(key.split(".")) for key in implied(scenario)]
    return [
        keys.dotted(path)
        for path in _written(scenario)
        if all(_same_without(cell.settings, [path, *following]) for cell in scenario.cells)
    ]


def _same_without(settings: Settings, paths: list[KeyPath]) -> bool:
    """False for keys that only repeat their defaults."""
    document = settings.model_dump(mode="json")
    for path in paths:
        section = keys.value_at(document, path[:-1]) or {}
        rest = {key: value for key, value in section.items() if key != path[-1]}
        document = keys.with_value(document, path[:-1], rest)
    try:
        without = Settings.model_validate(document)
    except ValidationError:
        return False
    return without != settings and without.effect() == settings.effect()
