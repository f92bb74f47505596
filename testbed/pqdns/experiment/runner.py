"""Runs a scenario on this machine: every cell once, then again, for each of its rounds."""

import asyncio
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pqdns.backends.local.placing import most_side_by_side, place, sign_traffic
from pqdns.concurrency import run_interruptibly, together
from pqdns.experiment import manifest, programs, repeating, schedule
from pqdns.experiment.run_lock import run_lock
from pqdns.experiment.stages import STAGES, Attempt, Stage, work
from pqdns.node import shotgun
from pqdns.node.addresses import local_addresses
from pqdns.plan.cell import Plan, Planner
from pqdns.plan.zones.signer import OnProgress
from pqdns.runs import environment, layout, writer
from pqdns.runs.reader import Run
from pqdns.runs.records import Trial
from pqdns.runs.writer import RunWriter
from pqdns.scenario.matrix import Cell, Scenario
from pqdns.telemetry.live import Live

#: Cells with equal delays would otherwise all want the CPU at the same instants.
STAGGER_SECONDS = 0.0137
*_BEFORE, _TIMED = STAGES


class Observer(Protocol):
    def say(self, line: str) -> None: ...

    def signing(self, what: str) -> OnProgress: ...

    def begun(self, folder: Path, queries: int) -> None: ...

    def stage(self, what: str) -> None: ...

    def advanced(self, queries: int) -> None: ...

    def cell_advanced(self, cell: Cell, share: float) -> None: ...

    def finished(self, cell: Cell, trial: Trial) -> None: ...


def run(
    scenario: Scenario,
    runs: Path,
    observer: Observer,
    most: int | None = None,
    reserved: str | None = None,
    repeats: Run | None = None,
    resume: bool = False,
    light: bool = False,
) -> Path:
    """Returns the run's folder. `most` caps the cells that are measured side by side.

    `repeats` is the run that the scenario came from. With `resume`, that one is finished.
    `light` cells are known to be able to share the machine, `most` at a time.
    """
    allowed = most_side_by_side(cell.settings for cell in scenario.cells)
    most = min(most or allowed, allowed, schedule.MAX_SIDE_BY_SIDE)
    planner = Planner(scenario.folder)
    for cell in scenario.cells:
        if program := planner.shotgun(cell):
            shotgun.require_installed(program)
        planner.check(cell)
    for warning in planner.warnings():
        observer.say(f"warning: {warning}")
    writer.prepare(runs)
    # Building and signing take every core, so they wait too.
    with run_lock(observer):
        scenario = programs.prepared(scenario, observer.signing, observer.say)
        plans = [planner.plan(cell, observer.signing) for cell in scenario.cells]
        for plan in plans:
            sign_traffic(plan, observer.signing)
        described = manifest.describe(scenario, plans, "local")
        if repeats:
            described = repeating.with_original_names(described, repeats.manifest)
        if repeats and resume:
            repeating.require_same_settings(described, repeats.manifest)
            storing, inputs = writer.resuming(repeats.folder), {}
        else:
            storing, inputs = writer.recording(runs, described, reserved), manifest.inputs(plans)
        with storing as store:
            for name, file in inputs.items():
                store.keep_input(file, name)
            for plan in (plan for plan in plans if plan.traffic_zones):
                table = manifest.servers(plan, local_addresses(plan.topology))
                store.save_servers(plan.cell.id, table)
            numbers = range(1, scenario.study.rounds + 1)
            left = {n: [p for p in plans if not store.has_round(p.cell.id, n)] for n in numbers}
            observer.begun(store.folder, sum(work(p) for own in left.values() for p in own))
            run_interruptibly(_Rounds(store, observer, light).run(left, most))
            return store.folder


@dataclass
class _Rounds:
    store: RunWriter
    observer: Observer
    light: bool
    #: A batch has it throughout. Slow cells have it for all but their queries.
    _machine: asyncio.Lock = field(default_factory=asyncio.Lock)
    #: The slow cells that are being measured.
    _slow: list[Attempt] = field(default_factory=list)

    async def run(self, rounds: dict[int, list[Plan]], most: int) -> None:
        live = Live(self.store.manifest.id, self.store.manifest.cells)
        async with live.on_socket(self.store.folder):
            for number, plans in rounds.items():
                if plans:
                    await self._round(plans, number, f"Round {number} of {len(rounds)}", most, live)

    async def _round(
        self, plans: list[Plan], number: int, title: str, most: int, live: Live
    ) -> None:
        by_id, cores = {plan.cell.id: plan for plan in plans}, environment.cores()
        seed = plans[0].settings.seed * 1000 + number

        def attempts(cells: list[Cell]) -> list[Attempt]:
            return [self._attempt(by_id[cell.id], number, live) for cell in cells]

        async def one_by_one(batches: list[list[Cell]]) -> None:
            for batch in batches:
                await self._batch(attempts(batch), title)

        slow = schedule.slow_cells([plan.cell for plan in plans], cores, most)
        rest = [plan.cell for plan in plans if plan.cell not in slow]
        batches = schedule.batches(rest, cores, most - len(slow), seed, self.light)
        first = [self._slow_batch(attempts(slow), title)] if slow else []
        await together([*first, one_by_one(batches)])

    def _attempt(self, plan: Plan, number: int, live: Live) -> Attempt:
        folder = layout.round_folder(self.store.folder, plan.cell.id, number)
        return Attempt(plan, place, folder, number, live.meter(plan.cell.id))

    async def _batch(self, attempts: list[Attempt], title: str) -> None:
        """Starting and stopping nodes is heavy work, so none of it happens while any is timed."""

        async def measure(attempt: Attempt, nth: int) -> None:
            self._save(attempt, await self._measure(attempt, nth))

        async with self._machine:
            try:
                await self._prepare(attempts, title)
                await together(measure(attempt, n) for n, attempt in enumerate(attempts))
            finally:
                await asyncio.gather(*(attempt.aclose() for attempt in attempts))

    async def _slow_batch(self, attempts: list[Attempt], title: str) -> None:
        """Other batches come and go during its queries. All else that it does falls between two."""

        async def measure(attempt: Attempt, nth: int) -> None:
            async with AsyncExitStack() as held:

                async def between_batches() -> None:
                    if attempt in self._slow:
                        await held.enter_async_context(self._machine)
                        self._slow.remove(attempt)

                if attempt.trial.status == "ok":
                    attempt.testbed.after_queries = between_batches
                left = await self._measure(attempt, nth)
                # One that failed sooner has not waited yet.
                await between_batches()
                self._save(attempt, left)
                await attempt.aclose()

        try:
            async with self._machine:
                await self._prepare(attempts, title)
                self._slow = list(attempts)
            await together(measure(attempt, n) for n, attempt in enumerate(attempts))
        finally:
            await asyncio.gather(*(attempt.aclose() for attempt in attempts))

    async def _prepare(self, attempts: list[Attempt], title: str) -> None:
        """Takes them up to the timed stage."""
        cores = asyncio.Semaphore(environment.cores() + 1)

        async def on_a_core(attempt: Attempt, stage: Stage) -> None:
            async with cores:
                await attempt.run(*stage.steps)

        for stage in _BEFORE:
            self.observer.stage(f"{title}: {stage.doing}")
            alone = [attempt for attempt in attempts if stage.alone(attempt.plan.settings)]
            await together(on_a_core(a, stage) for a in attempts if a not in alone)
            for attempt in alone:
                await attempt.run(*stage.steps)
        for trial in (attempt.trial for attempt in [*attempts, *self._slow]):
            trial.side_by_side = max(trial.side_by_side, len(attempts) + len(self._slow))
        self.observer.stage(f"{title}: {_TIMED.doing}")

    async def _measure(self, attempt: Attempt, nth: int) -> int:
        """Returns how much of its work the observer has not heard of."""
        left = total = work(attempt.plan)

        def advance(queries: int) -> None:
            nonlocal left
            done = min(queries, left)
            left -= done
            self.observer.cell_advanced(attempt.plan.cell, 1 - left / max(total, 1))
            self.observer.advanced(done)

        attempt.advance = advance
        await asyncio.sleep(nth * STAGGER_SECONDS)
        await attempt.run(*_TIMED.steps)
        return left

    def _save(self, attempt: Attempt, left: int) -> None:
        self.store.save_trial(attempt.trial, attempt.tables)
        attempt.tables.clear()
        self.observer.advanced(left)
        self.observer.finished(attempt.plan.cell, attempt.trial)
