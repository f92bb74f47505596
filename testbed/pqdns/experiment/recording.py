"""What is recorded around any workload: packets, counters and each program's resources."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import polars as pl

from pqdns.analysis import usage
from pqdns.experiment import dnssec_checks, readings
from pqdns.experiment.resources import cpu_wait_ms
from pqdns.experiment.testbed import Testbed
from pqdns.runs.records import Trial
from pqdns.runs.tables import RESOURCES
from pqdns.scenario.units import SECOND
from pqdns.scenario.zones import LEVELS

Tables = dict[str, pl.DataFrame]


@asynccontextmanager
async def recording(testbed: Testbed, trial: Trial, tables: Tables) -> AsyncIterator[None]:
    """The block has the scenario's loss and middlebox. The packets are left with the links."""
    await _drain(testbed)
    validations = testbed.resolver.validations()
    sidecars = {node: await sidecar.counters() for node, sidecar in testbed.sidecars().items()}
    drops = await _server_drops(testbed)
    await testbed.impair_fully(trial.seed, record=True)
    async with testbed.meter.reading(testbed.readings, testbed.placement.links.counters):
        async with testbed.sampling() as samples:
            yield
        await _drain(testbed)

    trial.network = await testbed.placement.links.counters()
    trial.network["serverDrops"] = await _server_drops(testbed) - drops
    await testbed.impair_partly(loss=0.0)
    counted = dnssec_checks.since(validations, testbed.resolver.validations())
    trial.validations = dnssec_checks.by_name(testbed.plan, counted)
    for node, sidecar in testbed.sidecars().items():
        trial.sidecars[node] = _counted_since(sidecars[node], await sidecar.counters())
    testbed.require_running()
    tables["resources"] = pl.DataFrame(samples, schema=RESOURCES, orient="row")
    trial.cpu_wait_ms = cpu_wait_ms(tables["resources"])
    trial.usage = usage.of_samples(tables["resources"])


async def _server_drops(testbed: Testbed) -> int:
    """A probe asks one question at a time, and so fills no queue."""
    replays = testbed.plan.settings.workload.replays
    return readings.server_drops(await testbed.readings()) if replays else 0


def _counted_since(before: dict[str, int], after: dict[str, int]) -> dict[str, int]:
    return {k: v if k == "stateBytes" else v - before.get(k, 0) for k, v in after.items()}


async def _drain(testbed: Testbed) -> None:
    """Waits for the last packets of an exchange, such as the closing of its connection."""
    longest = max(testbed.links()[level].delay + testbed.links()[level].jitter for level in LEVELS)
    await asyncio.sleep(2.5 * longest / SECOND + 0.01)
    while (await testbed.placement.links.counters())["inFlight"]:
        await asyncio.sleep(longest / SECOND + 0.01)
