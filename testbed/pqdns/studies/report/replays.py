"""Replays as many options as the time allows, in ordinary runs that are kept."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean
from typing import Any

import polars as pl

from pqdns import files
from pqdns.analysis.result import result_of
from pqdns.errors import Failure
from pqdns.experiment import runner
from pqdns.experiment.duration import ladder_seconds
from pqdns.plan.traffic_signing import fillers
from pqdns.plan.zones.signer import OnProgress, Progress
from pqdns.runs import environment
from pqdns.runs.reader import open_run
from pqdns.scenario.load import from_document
from pqdns.software import DEFAULT, RESOLVERS
from pqdns.studies.report import estimates, lookups
from pqdns.studies.report.estimates import FIREWALLED
from pqdns.studies.report.evidence import EVERYONE, Candidate, Replayed, Search
from pqdns.studies.report.options import Options
from pqdns.studies.report.screen import Screened
from pqdns.studies.report.visits import Visits
from pqdns.studies.sizes.results import SAFE_UDP
from pqdns.studies.temporary_run import StudyObserver
from pqdns.text import counted

#: An option is taken on only if there is time for so many draws of paths.
_WANTED_DRAWS = 3
NO_TIME = "there was no time to replay it"
_CELLS_A_CORE = 4
#: Past this wait for a core in each look-up, queues form, and the times say nothing of an option.
MAX_CPU_WAIT_MS = 15
#: A firewalled cell waits for its resolver to give up.
_FIREWALLED_COST = 1.5
#: For the stage that is under way when the time ends, and for drawing the report.
_RESERVE_SHARE, _MAX_RESERVE_SECONDS = 0.2, 25
#: Of the time that is left, what signing the copies with one algorithm may take.
_SIGNING_SHARE = 0.15
#: Of a copy, besides its fillers: the apex, its name server and the names that are asked.
_OTHER_SIGNATURES = 12
#: By how much the copies may differ from the zone in the share of answers that are truncated.
_FAITHFUL = 0.15


class OutOfTime(Failure):
    pass


@dataclass
class Clock:
    """The report's time. Its progress is the share of that which has passed."""

    budget: float
    shown: Progress
    began: float = field(default_factory=time.monotonic)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.began

    @property
    def left(self) -> float:
        return self.budget - min(self.budget * _RESERVE_SHARE, _MAX_RESERVE_SECONDS) - self.elapsed

    def progress(self, what: str) -> OnProgress:
        update = self.shown(what)
        if not self.budget:
            return update

        def of_whole(_done: int, _total: int) -> None:
            update(min(round(1000 * self.elapsed / self.budget), 990), 1000)

        of_whole(0, 0)
        return of_whole


@dataclass
class _Observer(StudyObserver):
    clock: Clock = field(kw_only=True)
    folder: Path | None = None
    started: float = 0

    def begun(self, folder: Path, queries: int) -> None:
        self.folder, self.started = folder, time.monotonic()

    def signing(self, what: str) -> OnProgress:
        self.stage(what)
        return lambda _done, _total: self.stage(what)

    def stage(self, what: str) -> None:
        if self.clock.left < 0:
            raise OutOfTime("the report's time ran out")
        super().stage(what)


def resolvers_of(options: Options) -> dict[str, str]:
    """By default also the first that is installed and keeps no connection, as the other extreme."""
    others = (n for n, own in RESOLVERS.items() if not own.keeps_connections and own.product.find())
    chosen = options.resolver or [DEFAULT, *list(others)[:1]]
    return {name: RESOLVERS[name].product.title for name in chosen}


@dataclass
class Replays:
    options: Options
    screened: Screened
    visits: Visits
    search: Search
    clock: Clock
    runs: Path
    _lookups: dict[str, list[pl.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    #: What a cell took in the latest run of clear paths, without signing.
    _cell_seconds: float = 0
    _side_by_side: int = field(default_factory=lambda: min(_CELLS_A_CORE * environment.cores(), 24))

    def measure(self) -> None:
        """Fills in the search's cells, and its candidates' figures."""
        with files.drafts() as folder, suppress(OutOfTime):
            shared = self.visits.settings(folder)
            for draw, chosen in self._plan():
                self._run(shared, folder, draw, chosen)
        rows = {option: pl.concat(parts) for option, parts in self._lookups.items()}
        for candidate in self.screened.survivors:
            candidate.cells = [c.id for c in self.search.cells if c.option == candidate.id]
            if why := candidate.unmeasured or self._lack(candidate):
                candidate.unmeasured = why
                rows.pop(candidate.id, None)
        estimates.fill_in(self.screened.survivors, self.search.today, rows, self.visits)
        for candidate in self.screened.survivors:
            if EVERYONE not in candidate.felt and not candidate.unmeasured:
                candidate.unmeasured = "none of its look-ups could be set against today's"
        self.search.warnings += self._warnings()

    def _plan(self) -> Iterator[tuple[int, list[Candidate]]]:
        """Each step is sized by how long the earlier ones took."""
        resolvers, queue = len(self.search.resolvers), list(self._distinct())
        cheap = (c for c in queue if self._signing_seconds(c) <= _SIGNING_SHARE * self.clock.left)
        chosen = [queue[0], *(c for c in cheap if c is not queue[0])]
        chosen = chosen[: max(self._side_by_side // resolvers, 2)]
        yield (first := 1), chosen
        while self._made_room(first):
            chosen = chosen[: max(self._side_by_side // resolvers, 2)]
            yield (first := first + 1), chosen

        draws = min(_WANTED_DRAWS, self.options.draws)
        each = self._cell_seconds * (resolvers * draws + _FIREWALLED_COST)
        left = self.clock.left - len(chosen) * (each - resolvers * self._cell_seconds)
        signed, more = {candidate.algorithm for candidate in chosen}, []
        for candidate in (c for c in queue if c not in chosen):
            signing = 0 if candidate.algorithm in signed else self._signing_seconds(candidate)
            if signing > _SIGNING_SHARE * self.clock.left:
                candidate.unmeasured = "there was no time to sign the zone's copies with it"
            elif signing + each <= left:
                left -= signing + each
                signed.add(candidate.algorithm)
                more.append(candidate)
        if more:
            yield first, more
        chosen = [c for c in chosen + more if not self._is_unsupported(c)]
        yield FIREWALLED, chosen
        for draw in range(first + 1, first + self.options.draws):
            if self._made_room(draw - 1):
                self._cell_seconds *= 1.5
            room = int(self.clock.left / (1.1 * resolvers * self._cell_seconds))
            if room < min(max(len(chosen) // 2, 2), len(chosen)) or len(chosen) < 2:
                return
            yield draw, chosen[:room]

    def _made_room(self, draw: int) -> bool:
        """Halves the cells side by side, if the machine was too busy for that draw's."""
        waits = [cell.cpu_wait_ms or 0 for cell in self.search.cells if cell.draw == draw]
        if self._side_by_side <= 2 or 4 * sum(w > MAX_CPU_WAIT_MS for w in waits) <= len(waits):
            return False
        self._side_by_side = max(self._side_by_side // 2, 2)
        return True

    def _distinct(self) -> Iterator[Candidate]:
        """RSA with two hashes makes one cell, and a scenario refuses to run a cell twice."""
        seen: dict[str, Candidate] = {}
        for candidate in self.screened.survivors:
            first = seen.setdefault(repr(self._settings(candidate)), candidate)
            if first is candidate:
                yield candidate
            else:
                candidate.unmeasured = f"its cells would be those of {first.label}"

    def _settings(self, candidate: Candidate) -> dict[str, Any]:
        signing = self.screened.signings[candidate.id]
        keys = lookups.settings_of(self.options, signing, self.visits.level)
        return keys | {"transport": candidate.transport}

    def _signing_seconds(self, candidate: Candidate) -> float:
        """Of all the copies, on every core."""
        rrsets, whole = self.visits.seen.signed_rrsets, candidate.signing_seconds or 0
        signing = self.screened.signings[candidate.id]
        share = (2 * len(fillers(rrsets)) + _OTHER_SIGNATURES) / rrsets
        # A copy's ladder stands on as many leaves as the zone's.
        each = whole * (1 if signing.has_ladders else share)
        each += sum(ladder_seconds(algorithm) for algorithm in signing.signing_keys)
        return self.visits.copies * each / environment.cores()

    def _is_unsupported(self, candidate: Candidate) -> bool:
        statuses = {cell.status for cell in self.search.cells if cell.option == candidate.id}
        return statuses == {"unsupported"}

    def _run(
        self, shared: dict[str, Any], folder: Path, draw: int, chosen: list[Candidate]
    ) -> None:
        if not chosen:
            return
        visitors = {}
        for name in list(self.search.resolvers)[: 1 if draw == FIREWALLED else None]:
            own: dict[str, Any] = {"resolver.software": name}
            own["network.profile"] = self.visits.draw_paths(folder / f"{name}-{draw}.csv")
            if draw == FIREWALLED:
                # A resolver that fails a first visit has no later one.
                own["workload.duration"] = f"{self.visits.first_visits_ms}ms"
                own["middlebox.drop"] = ["tcp", "ip-fragments", "port-853"]
            visitors[f"{name} {draw or 'firewalled'}"] = own
        what = f"draw {draw} of paths" if draw != FIREWALLED else "behind a firewall"
        document = shared | {
            "name": f"report {'draw ' * bool(draw)}{draw or 'firewalled'}",
            "description": f"Part of an operator's report: {what}. Each of {self.visits.copies} "
            f"modelled copies of the zone stands for one resolver. {self.visits.assumptions[-1]}",
            "algorithm": lookups.OTHER_ZONES,
            "matrix": {"option": {c.id: self._settings(c) for c in chosen}, "visitor": visitors},
        }
        title = f"Replaying {counted(len(chosen), 'option')}, {what}"
        observer = _Observer(self.clock.progress, title, clock=self.clock)
        scenario = from_document(document, Path())
        try:
            runner.run(scenario, self.runs, observer, self._side_by_side, light=True)
        finally:
            if observer.folder:
                self._read(observer.folder, draw)
        if draw != FIREWALLED:
            # A batch that is not full takes nearly as long as one that is.
            places = -(-len(scenario.cells) // self._side_by_side) * self._side_by_side
            took = time.monotonic() - observer.started
            self._cell_seconds = took / fmean([places, len(scenario.cells)])

    def _read(self, folder: Path, draw: int) -> None:
        run = open_run(folder)
        for cell in result_of(run).cells:
            option, resolver = cell.settings["option"], cell.settings["visitor"].split()[0]
            status, reason, truncated = cell.status, cell.reason, None
            if draw != FIREWALLED and (wait := cell.cpu_wait_ms or 0) > MAX_CPU_WAIT_MS:
                status = "invalid"
                reason = f"the machine was busy, and each look-up waited {wait:.0f} ms for a core"
            if status == "ok":
                rows = estimates.lookups_of(run, cell, self.visits)
                self._lookups[option].append(
                    rows.with_columns(resolver=pl.lit(resolver), draw=draw)
                )
                if known := rows["truncated"].drop_nulls().to_list():
                    truncated = fmean(known)
            self.search.cells.append(
                Replayed(
                    id=f"{run.manifest.id}/{cell.id}",
                    option=option,
                    resolver=resolver,
                    draw=draw,
                    status=status,
                    reason=reason,
                    cpu_wait_ms=cell.cpu_wait_ms,
                    lookups=cell.queries,
                    failed=cell.failed,
                    p95_ms=cell.latency_ms.p95,
                    truncated_share=truncated,
                )
            )

    def _lack(self, candidate: Candidate) -> str | None:
        """An option that missed a resolver would be compared on easier or harder ground."""
        clear = [cell for cell in self.search.cells if cell.draw != FIREWALLED]
        sound = {
            (c.resolver, c.draw) for c in clear if (c.option, c.status) == (self.search.today, "ok")
        }
        for resolver, title in self.search.resolvers.items():
            own = [c for c in clear if (c.option, c.resolver) == (candidate.id, resolver)]
            if any(cell.status == "ok" and (resolver, cell.draw) in sound for cell in own):
                continue
            if spoilt := next((cell for cell in own if cell.status != "ok"), None):
                return f"its cell on {title} was {spoilt.status}: {spoilt.reason}"
            return f"today's algorithm has no sound cell on {title}" if own else NO_TIME
        return None

    def _warnings(self) -> Iterator[str]:
        cells, seen = self.search.cells, self.visits.seen
        if len(self.search.resolvers) < 2:
            yield "Only one resolver was replayed, and resolvers differ in how they use TCP."
        if spoilt := sum(cell.status in ("invalid", "error") for cell in cells):
            yield f"{spoilt} of {len(cells)} cells were not sound, and are in no figure."
        timed = (cell for cell in cells if cell.status == "ok" and cell.draw != FIREWALLED)
        if (wait := fmean([cell.cpu_wait_ms or 0 for cell in timed] or [0])) > 1:
            yield (
                f"The machine was busy: a look-up waited {wait:.1f} ms for a core, on average. "
                "The intervals and the ties allow for that."
            )
        for candidate in (c for c in self.screened.survivors if c.felt):
            signing = self.screened.signings[candidate.id]
            own = (c for c in cells if c.option == candidate.id and c.draw != FIREWALLED)
            shares = [cell.truncated_share for cell in own if cell.truncated_share is not None]
            if signing.has_ladders or candidate.transport != "native" or not shares:
                continue
            sizes = (seen.anatomies[q].required.size(signing) for q in self.visits.asked)
            if abs((real := fmean(size > SAFE_UDP for size in sizes)) - fmean(shares)) > _FAITHFUL:
                yield (
                    f"With {candidate.label}, {fmean(shares):.0%} of the copies' look-ups met a "
                    f"truncated answer, and {real:.0%} of the zone's would. Its figures are rough."
                )
