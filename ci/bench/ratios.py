"""A figure of pqdns's beside its peer's, from turns that they took one after the other."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from pqdns.report.rows import Table


@dataclass(frozen=True)
class Ratio:
    work: str
    peer: str
    #: How a figure is written, such as `{:.1f} s`.
    form: str
    #: Ours and the peer's, in each turn.
    turns: Sequence[tuple[float, float]]
    #: A rate should be at least this share of its peer's, and a time at most.
    target: float
    is_time: bool = False

    @property
    def each(self) -> list[float]:
        return sorted(ours / theirs for ours, theirs in self.turns)

    @property
    def met(self) -> bool:
        ratio = median(self.each)
        return ratio <= self.target if self.is_time else ratio >= self.target


def by_turns(
    ours: Callable[[], float], theirs: Callable[[], float], turns: int
) -> list[tuple[float, float]]:
    """They go first by turns too, so that a machine that slows down favours neither."""
    return [(theirs(), ours())[::-1] if turn % 2 else (ours(), theirs()) for turn in range(turns)]


def table(ratios: Iterable[Ratio]) -> Table:
    headers = ["Work", "Peer", "pqdns", "The peer", "Ratio", "Range", "Target", "Met"]
    made = Table("pqdns beside its peers", headers, text_columns=2)
    for ratio in ratios:
        each = ratio.each
        made.add(
            ratio.work,
            ratio.peer,
            *(ratio.form.format(median(side)) for side in zip(*ratio.turns, strict=True)),
            f"{median(each):.2f}",
            f"{each[0]:.2f} to {each[-1]:.2f}" if len(each) > 1 else "one turn",
            f"{'≤' if ratio.is_time else '≥'} {ratio.target:g}",
            "yes" if ratio.met else "no",
        )
    return made
