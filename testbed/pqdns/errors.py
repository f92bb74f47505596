"""The two ways in which a command ends badly. Their messages are written for the user."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(Exception):
    """What the user gave cannot be used (exit 2)."""


class Failure(Exception):
    """The input was fine, but the work could not be done (exit 1)."""


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    text = repr(value)
    return text if len(text) <= 60 else text[:57] + "..."


def unknown(kind: str, value: object, choices: Iterable[str]) -> str:
    """The message for a value that is none of `choices`."""
    choices = list(choices)
    close = get_close_matches(str(value)[:100], choices, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return f"unknown {kind} {quoted(value)}{hint}; valid choices: {', '.join(choices) or 'none'}"


def describe(error: BaseException) -> str:
    """Any error as one message."""
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory"
    return str(error) if isinstance(error, InputError | Failure) else repr(error)
