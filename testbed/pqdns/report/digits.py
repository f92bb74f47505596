"""A figure that varies from round to round, as text with no more digits than it has."""

import math

from pqdns.analysis.statistics import Interval


def _place(value: float) -> int:
    """How many decimals it takes to reach the first digit."""
    return -math.floor(math.log10(value)) if value > 0 else 0


def _to_place(value: float, decimals: int) -> str:
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def two_digits(value: float) -> str:
    return _to_place(value, _place(value) + 1)


def estimate(value: float, interval: Interval | None) -> str:
    """Down to the first digit that its interval leaves in doubt. With none, only one is sure."""
    if interval is None:
        return f"about {_to_place(value, _place(float(f'{value:.0e}')))}"
    first = _place(value)
    doubt = interval[1] - value
    decimals = min(max(_place(doubt), first), first + 2) if doubt > 0 else first + 2
    # Outwards, so that rounding never narrows it.
    low = math.floor(round(interval[0] * 10**decimals, 6)) / 10**decimals
    high = math.ceil(round(interval[1] * 10**decimals, 6)) / 10**decimals
    return "{} ({} to {})".format(*(_to_place(each, decimals) for each in (value, low, high)))
