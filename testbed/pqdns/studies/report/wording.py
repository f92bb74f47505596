"""Options and figures in words that a board can read."""

from collections.abc import Callable, Sequence

from pqdns.algorithms import Maturity
from pqdns.studies.report.evidence import Candidate, Estimate

NATIVE = "native"
MATURITY: dict[Maturity, str] = {
    "today": "deployable today",
    "draft": "an IETF draft",
    "research": "research",
}


def name(candidate: Candidate) -> str:
    way = "today's UDP and TCP" if candidate.transport == NATIVE else candidate.transport
    return f"{candidate.label} over {way}"


def listed(items: Sequence[str], word: str = "and", most: int = 4) -> str:
    if len(items) > most:
        items = [*items[: most - 1], f"{len(items) - most + 1} others"]
    *others, last = items
    return f"{', '.join(others)} {word} {last}" if others else last


def figure(value: float) -> str:
    """Two digits, which is all that a few minutes of measuring are good for."""
    if 0 < abs(value) < 0.01:
        return "under 0.01"
    return f"{value:z,.0f}" if abs(value) >= 10 else f"{value:z.2g}"


def milliseconds(value: float) -> str:
    return f"{value:z,.0f} ms"


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{figure(seconds / size)} {unit}"
    return f"{figure(seconds)} s"


def size(megabytes: float) -> str:
    unit, each = (
        ("GB", 1000) if megabytes >= 1000 else ("MB", 1) if megabytes >= 1 else ("kB", 1e-3)
    )
    return f"{figure(megabytes / each)} {unit}"


def percent(value: float) -> str:
    return f"{figure(value)}%"


#: By the field of each limit: how its figures are written, and what they are of.
_LIMITS: dict[str, tuple[Callable[[float], str], str]] = {
    "added_ms": (milliseconds, "an added wait of {}"),
    "failed_percent": (percent, "{} of look-ups failing"),
    "signing_seconds": (duration, "{} of signing"),
    "zone_mb": (size, "a zone of {}"),
    "server_cores": (figure, "{} server cores"),
}
AMOUNT_FIELDS = list(_LIMITS)


def amount(field: str, value: float) -> str:
    spell, words = _LIMITS[field]
    return words.format(spell(value))


def against_limit(field: str, own: Estimate, most: float, too_close: bool) -> str:
    spell = _LIMITS[field][0]
    said = amount(field, own.value)
    if too_close:
        ends = f"{spell(own.low)} to {spell(own.high)}"
        return f"{said} ({ends}), too close to the limit of {spell(most)} to call"
    return f"{said}, over the limit of {spell(most)}"
