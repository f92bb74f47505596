"""Has the operator, which shares our pod and its volume, run a job as an Experiment."""

import asyncio
import hashlib
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

import aiohttp

from pqdns.errors import Failure
from pqdns.remote import resource
from pqdns.remote.resource import ENDED, PLURAL, ExperimentStatus
from pqdns.runs.writer import slug
from pqdns.scenario.keys import Document
from pqdns_api.activity import Reporter
from pqdns_api.jobs import Job
from pqdns_operator.api import ACCOUNT, Api, ApiError

POLL_SECONDS = 1.0


class Experiments(Protocol):
    async def get(self, kind: str, name: str) -> Document: ...

    async def create(self, kind: str, body: Document) -> None: ...

    async def delete(self, kind: str, name: str) -> None: ...


def experiment_of(job: Job) -> Document:
    """Its name comes from the job, so that a restarted service finds it again."""
    experiment = resource.experiment(job.name, job.request)
    metadata = experiment["metadata"]
    identity = hashlib.sha256(f"{job.id} {job.created}".encode()).hexdigest()[:8]
    metadata["name"] = f"{slug(job.name)}-{identity}"
    metadata["annotations"][resource.RESERVED_RUN] = job.id
    return experiment


def run(job: Job, reporter: Reporter, listen: Callable[[], None]) -> None:
    """`listen` lets a cancellation in, as a KeyboardInterrupt."""

    async def connected(cancel: bool) -> None:
        async with aiohttp.ClientSession() as session:
            api = Api(session, (ACCOUNT / "namespace").read_text())
            await (remove(api, job) if cancel else follow(api, job, reporter))

    try:
        listen()
        if job.cancelling:
            raise KeyboardInterrupt
        asyncio.run(connected(cancel=False))
    except KeyboardInterrupt:
        asyncio.run(connected(cancel=True))
        raise


async def _status(
    api: Experiments, name: str, reporter: Reporter | None
) -> ExperimentStatus | None:
    """None if there is no such Experiment. It waits out an API server that is away."""
    while True:
        try:
            return ExperimentStatus.model_validate((await api.get(PLURAL, name)).get("status", {}))
        except ApiError as error:
            if error.status == 404:
                return None
            if error.status < 500 and error.status != 429:
                raise Failure(str(error)) from None
        except (aiohttp.ClientError, TimeoutError):
            pass
        if reporter:
            reporter.stage("Waiting for the cluster's API server")
        await asyncio.sleep(POLL_SECONDS)


async def follow(api: Experiments, job: Job, reporter: Reporter) -> None:
    experiment = experiment_of(job)
    name = experiment["metadata"]["name"]
    if await _status(api, name, reporter) is None:
        try:
            await api.create(PLURAL, experiment)
        except (ApiError, aiohttp.ClientError) as error:
            raise Failure(f"could not create the Experiment: {error}") from None
    reporter.say(f"Experiment {name}")
    reporter.begun(ACCOUNT, len(job.cells) * job.rounds)
    finished = 0
    while (status := await _status(api, name, reporter)) and status.phase not in ENDED:
        reporter.advanced(status.finished_rounds - finished)
        reporter.stage(status.message or "Waiting for the operator")
        finished = status.finished_rounds
        await asyncio.sleep(POLL_SECONDS)
    if status is None:
        raise Failure(f"its Experiment, {name}, was deleted")
    await remove(api, job)
    if status.phase != "Done":
        raise Failure(status.message)


async def remove(api: Experiments, job: Job) -> None:
    """Returns when the operator has removed the releases and closed the run."""
    name = experiment_of(job)["metadata"]["name"]
    while await _status(api, name, None) is not None:
        with suppress(ApiError, aiohttp.ClientError, TimeoutError):
            await api.delete(PLURAL, name)
        await asyncio.sleep(POLL_SECONDS)
