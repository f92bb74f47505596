"""Reads the arguments that name, number and define algorithms."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pqdns.errors import InputError, quoted

if TYPE_CHECKING:
    from pqdns.algorithms import Algorithm
    from pqdns.scenario.definitions import Definitions


def definitions(file: Path | None) -> "Definitions":
    from pqdns.scenario.definitions import Definitions
    from pqdns.scenario.load import load_definitions

    return load_definitions(file) if file else Definitions()


def algorithm(name: str, known: "Mapping[str, Algorithm] | None" = None) -> str:
    from pqdns.algorithms import ALGORITHMS, OWN_NUMBERS
    from pqdns.scenario.base import choose, fold
    from pqdns.scenario.definitions import undefined

    known = known or ALGORITHMS
    if fold(name) in OWN_NUMBERS.keys() - known.keys():
        raise InputError(f"{undefined(fold(name))}; give its file with --define")
    try:
        return choose("algorithm", name, known)
    except ValueError as error:
        raise InputError(str(error)) from None


def number_overrides(options: list[str] | None, known: "Mapping[str, Algorithm]") -> dict[str, int]:
    from pqdns.algorithms import numbering

    overrides = {}
    for option in options or ():
        name, _, number = (part.strip() for part in option.partition("="))
        if not (number.isdecimal() and len(number) <= 3):
            raise InputError(f"--number {quoted(option)}: write NAME=N, like falcon-512=17")
        overrides[algorithm(name, known)] = int(number)
    try:
        numbering(overrides)
    except ValueError as error:
        raise InputError(f"--number: {error}") from None
    return overrides
