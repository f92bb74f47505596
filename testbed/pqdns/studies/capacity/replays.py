"""What the model needs from a stored replay."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pqdns.errors import BadInput, unknown
from pqdns.runs.reader import Run, find, open_run
from pqdns.runs.records import CellEntry
from pqdns.scenario.network import role
from pqdns.scenario.units import SECOND
from pqdns.studies.capacity.adoption import Popularity
from pqdns.studies.capacity.fit import Rates

COUNTERS = ["upstreamQueries", "responses", "signedResponses", "signatures", "validations"]
#: A longer round gets wider intervals, which are less noisy.
_INTERVALS_IN_A_ROUND = 30
#: Closer than this, two loads say too little about a line's intercept.
_LOAD_RATIO = 2
#: Cells that have the same traffic, and differ in these alone, show one resolver under other loads.
_LOAD_KEYS = ("workload", "seed")


@dataclass(frozen=True)
class Replays:
    run: Run
    cells: list[CellEntry]

    def intervals(self) -> pl.DataFrame:
        """How much each counter grew, and `timeNs` with them, while queries were being sent."""
        parts = []
        for cell in self.cells:
            table = self.run.table("timeline", cell.id)
            for trial in self.run.trials[cell.id]:
                assert trial.replay
                start = trial.replay.start_ns
                sending = pl.col("timeNs").is_between(start, start + trial.replay.seconds * SECOND)
                samples = table.filter(sending, round=trial.round).sort("timeNs")
                step = max(math.ceil(len(samples) / _INTERVALS_IN_A_ROUND), 1)
                parts.append(samples.gather_every(step).select(pl.all().diff()).slice(1))
        return pl.concat(parts).filter(pl.col("timeNs") > 0)

    def rates(self) -> Rates:
        per_second = pl.col(COUNTERS) * float(SECOND) / pl.col("timeNs")
        return self.intervals().select(per_second).to_numpy()

    def means(self) -> dict[str, float]:
        """Each counter's growth a second."""
        totals = self.intervals().sum().row(0, named=True)
        if not totals["timeNs"]:
            raise BadInput(f"the replay in {self.run.manifest.id} is too short to give a rate")
        return {name: total * SECOND / totals["timeNs"] for name, total in totals.items()}

    def has_several_loads(self) -> bool:
        loads = [Replays(self.run, [cell]).means()["upstreamQueries"] for cell in self.cells]
        return max(loads) >= _LOAD_RATIO * min(loads)

    def popularity(self) -> Popularity:
        """Of the domains in the outgoing queries, which the cache makes flatter than clients'."""
        asked = pl.concat(self.run.table("exchanges", cell.id) for cell in self.cells)
        own = [server for server in asked["server"].unique() if role(server) == "sld"]
        names = asked.filter(pl.col("server").is_in(own))["name"].str.to_lowercase()
        if names.is_empty():
            return Popularity.of_counts(np.ones(1), 1.0)
        domains = names.str.extract(r"([^.]+\.[^.]+)\.?$")
        counts = domains.value_counts()["count"].to_numpy().astype(float)
        return Popularity.of_counts(counts, 1 - len(names) / len(asked))

    def adoption(self) -> tuple[float, str]:
        """The share of the domains that was signed, and which."""
        cell = self.cells[0]
        assert cell.traffic
        signed = cell.traffic.signed_domains if cell.zones["sld"].keys else 0
        return signed / max(cell.traffic.domains, 1), cell.resolved["zones"]["adoption"]

    def verify_rates(self) -> dict[str, float]:
        """By algorithm, the resolver's verifications in each second that it spent on them."""
        counts, times = Counter[str](), Counter[str]()
        for trial in (trial for cell in self.cells for trial in self.run.trials[cell.id]):
            for name, own in trial.validations.items():
                counts[name] += own.good + own.failed
                times[name] += own.nanoseconds
        return {name: counts[name] * SECOND / time for name, time in times.items() if time}


def sound(reference: str) -> Replays:
    run = open_run(find(reference, Path("runs")))
    cells = [
        cell
        for cell in run.manifest.cells
        if (trials := run.trials[cell.id]) and all(t.status == "ok" and t.replay for t in trials)
        if cell.traffic
    ]
    if not cells:
        raise BadInput(
            f"{run.manifest.id} has no sound cell of replayed traffic; "
            "run a scenario with `workload: {kind: replay}`"
        )
    return Replays(run, cells)


def to_fit(reference: str, ids: list[str]) -> Replays:
    """The named cells, or else the first and those that differ from it only in their load."""
    found = sound(reference)
    by_id = {cell.id: cell for cell in found.cells}
    for name in ids:
        if name not in by_id:
            raise BadInput(unknown("sound replay cell", name, by_id))
    alike = [cell for cell in found.cells if setup(cell) == setup(found.cells[0])]
    return Replays(found.run, [by_id[name] for name in dict.fromkeys(ids)] or alike)


def setup(cell: CellEntry) -> dict[str, Any]:
    kept = {key: value for key, value in cell.resolved.items() if key not in _LOAD_KEYS}
    # Imported traffic's copy is named for its content. Generated traffic has only its kind.
    return kept | {"traffic": cell.traffic and (cell.traffic.input or cell.traffic.source)}
