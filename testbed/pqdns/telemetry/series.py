"""Values by metric and labels, and their text for Prometheus."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

from prometheus_client import Metric, generate_latest

from pqdns.analysis import notes, software
from pqdns.runs.records import CellEntry
from pqdns.telemetry.catalogue import Family

Labels = tuple[tuple[str, str], ...]
#: A sample's whole name, and its labels.
Key = tuple[str, Labels]
Values = dict[Key, float]

_SUFFIXES = {"histogram": ("_bucket", "_count", "_sum")}


# Every cell has the same few hundred, and a run keeps each cell's counts.
@lru_cache(4096)
def key(name: str, **labels: str) -> Key:
    return f"pqdns_{name}", tuple(labels.items())


def cell_labels(run: str, cell: CellEntry) -> Labels:
    """The algorithm is the SLD's, which signs the answers. Any modelled zone marks it."""
    names = sorted({key["algorithm"] for key in cell.zones["sld"].keys})
    algorithm = "+".join(names) or "none"
    return (
        ("run", run),
        ("cell", cell.id),
        ("algorithm", f"{algorithm} (modelled)" if cell.modelled else algorithm),
        ("transport", cell.resolved["transport"]),
        ("resolver", cell.resolved["resolver"]["software"]),
        ("servers", "+".join(dict.fromkeys(software.servers_by_zone(cell).values()))),
        # Prometheus drops an empty label, and the legends name this one.
        ("network", notes.network_mark(notes.modelled_network(cell)) or "as set"),
    )


def labelled(values: Mapping[Key, float], labels: Labels) -> Values:
    return {(name, labels + own): value for (name, own), value in values.items()}


@dataclass(eq=False)  # A registry hashes it.
class Collector:
    """What prometheus-client takes its metrics from."""

    catalogue: Iterable[Family]
    values: Callable[[], Values]

    def collect(self) -> Iterator[Metric]:
        by_name: dict[str, Metric] = {}
        for family in self.catalogue:
            metric = Metric(family.name.removesuffix("_total"), family.help, family.kind)
            by_name |= {family.name + end: metric for end in _SUFFIXES.get(family.kind, ("",))}
        for (name, labels), value in self.values().items():
            # A run by another version of pqdns may know other metrics.
            if name in by_name:
                by_name[name].add_sample(name, dict(labels), value)
        return iter({m.name: m for m in by_name.values() if m.samples}.values())


def text(catalogue: Iterable[Family], values: Values) -> bytes:
    return generate_latest(Collector(catalogue, lambda: values))
