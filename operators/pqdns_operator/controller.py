"""Takes each Experiment through the stages, from wherever it had got to."""

import asyncio
import logging
from contextlib import suppress

import aiohttp

from pqdns.errors import Failure, InputError, describe
from pqdns.remote.resource import ENDED, PLURAL, RESERVED_RUN
from pqdns.runs import writer
from pqdns.scenario.keys import Document
from pqdns.scenario.matrix import Scenario
from pqdns.text import counted
from pqdns_operator import finish, token_secret
from pqdns_operator.accept import accept
from pqdns_operator.api import ApiError
from pqdns_operator.prepare import prepare
from pqdns_operator.releases import HelmRefused, PodsRemain
from pqdns_operator.results import Results, folder_of
from pqdns_operator.rounds import Platform, Rounds
from pqdns_operator.status import Reporter

RETRY_SECONDS = 10
#: The cluster's trouble, not the Experiment's: carry on when it is over.
_PASSING = (ApiError, HelmRefused, PodsRemain, aiohttp.ClientError, TimeoutError)

log = logging.getLogger(__name__)


class Controller:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._reporters: dict[str, Reporter] = {}
        #: By uid: the Experiments whose pods may call.
        self.running: dict[str, Rounds] = {}

    async def take_stock(self) -> None:
        """Before anything starts: releases from the operator's last life keep their turn."""
        platform = self._platform
        owners = {release.experiment for release in await platform.helm.installed()}
        live = {
            experiment["metadata"]["uid"]
            for experiment in await platform.api.select(PLURAL)
            if experiment["status"]["phase"] not in ENDED
        }
        for uid in owners - live:
            await finish.clean_up(platform, uid)
        for uid in owners & live:
            platform.turns.occupy(uid)

    def start(self, experiment: Document) -> None:
        uid, reporter = experiment["metadata"]["uid"], Reporter(self._platform.api, experiment)
        if uid not in self._tasks and reporter.status.phase not in ENDED:
            self._reporters[uid] = reporter
            self._tasks[uid] = asyncio.create_task(self._persist(experiment, reporter))

    async def stop(self, uid: str) -> None:
        """Leaves the releases and the run as they are."""
        if task := self._tasks.pop(uid, None):
            task.cancel()
            await asyncio.wait([task])

    async def stop_all(self) -> None:
        await asyncio.gather(*map(self.stop, list(self._tasks)))

    async def delete(self, experiment: Document) -> None:
        uid = experiment["metadata"]["uid"]
        await self.stop(uid)
        reporter = self._reporters.pop(uid, None) or Reporter(self._platform.api, experiment)
        finish.close_run(self._platform, reporter.status.run, "cancelled", "it was interrupted")
        await finish.clean_up(self._platform, uid)

    async def _persist(self, experiment: Document, reporter: Reporter) -> None:
        while True:
            try:
                return await self._conclude(experiment, reporter)
            except _PASSING as error:
                cause = str(error) or repr(error)
                log.warning("%s: %s; trying again", experiment["metadata"]["name"], cause)
                if reporter.status.phase not in ENDED:
                    with suppress(*_PASSING):
                        await reporter.going("Retrying", cause)
                await asyncio.sleep(RETRY_SECONDS)

    async def _conclude(self, experiment: Document, reporter: Reporter) -> None:
        platform, uid = self._platform, experiment["metadata"]["uid"]
        if reporter.status.phase in ENDED:
            return await reporter.send()
        try:
            results = await self._run(experiment, reporter)
        except _PASSING:
            raise
        except Exception as error:
            if not isinstance(error, InputError | Failure):
                log.exception("%s failed", experiment["metadata"]["name"])
            await finish.clean_up(platform, uid)
            finish.close_run(platform, reporter.status.run, "failed", describe(error))
            if isinstance(error, InputError) and reporter.status.run is None:
                reporter.condition("Accepted", False, "BadSpec", str(error))
                return await reporter.ended("Refused", "BadSpec", str(error))
            return await reporter.ended("Failed", "Failed", describe(error))
        await finish.clean_up(platform, uid)
        await finish.report_done(reporter, list(results.trials.values()))

    async def _run(self, experiment: Document, reporter: Reporter) -> Results:
        platform, config = self._platform, self._platform.config
        name, uid = experiment["metadata"]["name"], experiment["metadata"]["uid"]
        scenario = await asyncio.to_thread(accept, experiment)
        reserved = experiment["metadata"].get("annotations", {}).get(RESERVED_RUN)
        run_id = reporter.status.run or await self._prepare(scenario, uid, reporter, reserved)
        folder = folder_of(config.runs, run_id)
        with writer.holding(folder):
            results = Results(folder, config.drafts)
            if {c.id for c in results.writer.manifest.cells} != {c.id for c in scenario.cells}:
                raise Failure("this version of the operator finds other cells in the spec")
            reporter.progress(len(results.trials), results.total)
            await reporter.send()
            token = await token_secret.ensure(platform.api, name, uid)
            self.running[uid] = Rounds(platform, uid, token, scenario, results, reporter)
            try:
                await self.running[uid].run()
            finally:
                del self.running[uid]
            results.writer.end("done")
        return results

    async def _prepare(
        self, scenario: Scenario, uid: str, reporter: Reporter, reserved: str | None
    ) -> str:
        size = f"{counted(len(scenario.cells), 'cell')}, {counted(scenario.study.rounds, 'round')}"
        reporter.status.phase = "Queued"
        # Reading a large zone is heavy work too, so it waits its turn.
        async with self._platform.turn(uid, reporter):
            await reporter.going("Planning", f"Planning {size}")
            work = asyncio.create_task(
                asyncio.to_thread(prepare, scenario, self._platform.config.runs, reserved)
            )
            try:
                await asyncio.wait([work])
            finally:
                # A thread cannot be stopped, and a cancelled run must still be closed.
                run_id = reporter.status.run = await work
        reporter.condition("Accepted", True, "Planned", size)
        return run_id
