"""The stages of one round of one cell. A stage that ends badly gives the round its status."""

import asyncio
import hashlib
import time
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pqdns.backends.placement import Backend
from pqdns.concurrency import watching
from pqdns.errors import Failure, describe
from pqdns.experiment import adversary, changes, costly
from pqdns.experiment.checks import dnssec_checks, link_checks
from pqdns.experiment.recording import Tables
from pqdns.experiment.testbed import Testbed, running
from pqdns.experiment.workloads import probe, ramp, shotgun, traffic
from pqdns.plan.cell import Plan
from pqdns.runs.records import Trial
from pqdns.runs.verdicts import Insecure, Invalid, Unsupported, require
from pqdns.scenario.matrix import Cell
from pqdns.scenario.network import MIN_IPV6_MTU
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS
from pqdns.telemetry.meter import Meter
from pqdns.transports import TRANSPORTS


def seed_for(cell: Cell, number: int) -> int:
    """Each cell and round draws its own losses, whatever else the run holds."""
    text = f"{cell.settings.seed} {cell.id} {number}"
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:6])


def work(plan: Plan) -> int:
    """A round's queries, for showing progress. A ramp's are not known beforehand."""
    workload = plan.settings.workload
    if not workload.replays:
        return workload.queries
    return ramp.WORK if workload.ramp else traffic.planned(plan)


def _require_capable(settings: Settings) -> None:
    resolver = settings.resolver_driver()
    title = resolver.product.title
    if TRANSPORTS[settings.transport].needs_kept_connection and not resolver.keeps_connections:
        raise Unsupported(
            f"{title} keeps no connection to a server; use `native` for it as shipped"
        )
    one_sided = TRANSPORTS[settings.transport].deployable and settings.sidecar.side != "both"
    if one_sided and settings.uses_sigtag():
        raise Unsupported("SigTag needs a sidecar on both sides; set mtl.sigtag to false")
    if settings.max_udp_size > resolver.max_udp_size and not settings.has_resolver_sidecar():
        raise Unsupported(f"{title} takes no answer over {resolver.max_udp_size:,} bytes by UDP")
    if settings.transport in resolver.unreadable and not settings.has_resolver_sidecar():
        raise Unsupported(
            f"with no sidecar of its own, {title} takes {settings.transport}'s truncated "
            "responses for malformed, and does not turn to TCP"
        )
    narrow = min(settings.network.link(level).mtu for level in LEVELS) < MIN_IPV6_MTU
    if narrow and settings.stream() == "quic":
        raise Unsupported(f"QUIC may not be fragmented, so it needs an mtu of {MIN_IPV6_MTU}")
    for number in resolver.reserved_numbers.intersection(settings.resolver_numbers()):
        raise Unsupported(f"{title} has its own use for algorithm {number}; see algorithmNumbers")
    if isinstance(settings.resolver.cache_size, int) and not resolver.cache_in_bytes:
        raise Unsupported(f"{title} limits its cache by entries; use the cacheSize `default`")
    cold = settings.workload.cache == "cold" and not settings.workload.replays
    if cold and (why := resolver.why_never_cold()):
        raise Unsupported(f"{title} cannot begin each query cold: {why}")
    for server in map(settings.server_driver, LEVELS):
        if settings.zones.answers == "full" and not server.gives_full_answers:
            raise Unsupported(f"{server.product.title} never adds a zone's NS records to an answer")
    for server in map(settings.server_driver, settings.zones.changing()):
        if why := server.why_no_changes:
            raise Unsupported(f"{server.product.title} cannot serve a zone that changes: {why}")


class Attempt:
    """One round of one cell. Closing it ends its nodes."""

    testbed: Testbed

    def __init__(
        self,
        plan: Plan,
        backend: Backend,
        folder: Path,
        number: int = 1,
        meter: Meter | None = None,
    ) -> None:
        self.plan, self._meter = plan, meter or Meter({})
        self._running, self._stack = running(plan, backend, folder), AsyncExitStack()
        seed = seed_for(plan.cell, number)
        self.trial = Trial(cell=plan.cell.id, round=number, seed=seed, side_by_side=1)
        self.tables: Tables = {}
        #: Told of each part of `work` that is done.
        self.advance: Callable[[int], None] = lambda _: None

    async def aclose(self) -> None:
        await self._stack.aclose()

    async def start(self) -> None:
        """Starts the nodes, and checks DNSSEC over clear links."""
        dnssec_checks.refuse_bogus_plan(self.plan)
        _require_capable(self.plan.settings)
        adversary.require_possible(self.plan)
        costly.require_possible(self.plan)
        began = time.monotonic()
        self.testbed = await self._stack.enter_async_context(self._running)
        self.testbed.meter = self._meter
        self.trial.ready_seconds = round(time.monotonic() - began, 3)
        await dnssec_checks.size_answers(self.testbed, self.trial)
        await dnssec_checks.check_chain(self.testbed, self.trial)

    async def attack(self) -> None:
        await adversary.attack(self.testbed, self.trial)

    async def check_timing(self) -> None:
        await link_checks.check_timing(self.testbed, self.trial)

    async def check_bandwidth(self) -> None:
        await link_checks.check_bandwidth(self.testbed, self.trial)

    async def prime(self) -> None:
        way = traffic if self.plan.settings.workload.replays else probe
        await way.prime(self.testbed, self.trial)

    async def measure(self) -> None:
        trial, workload = self.trial, self.plan.settings.workload
        ways = {"probe": probe, "replay": ramp if workload.ramp else traffic, "shotgun": shotgun}
        await ways[workload.kind].measure(self.testbed, trial, self.tables, self.advance)
        require(trial, *self.testbed.placement.links.checks(trial.network, self.tables["packets"]))
        await changes.check(self.testbed, trial)
        await costly.measure(self.testbed, trial)
        lacks = self.plan.cell.lacks
        if lacks and not all(zone.secure for zone in self.plan.trust.values()):
            raise Insecure(
                f"the resolver does not validate {', '.join(lacks)}, and took those zones for "
                "unsigned; to time that, list what it knows in resolver.algorithms"
            )

    async def run(self, *steps: "Step") -> None:
        for step in steps:
            if self.trial.status == "ok":
                await self._judged(step)

    async def _judged(self, step: "Step") -> None:
        try:
            try:
                await watching(step(self), self._require_running)
                self._require_running()
            except (Unsupported, Invalid, Failure, OSError):
                # A dead program explains whatever else went wrong, once its end is noticed.
                await asyncio.sleep(0.1)
                self._require_running()
                raise
        except Insecure as error:
            self.trial.status, self.trial.reason = "insecure", str(error)
        except Unsupported as error:
            self.trial.status, self.trial.reason = "unsupported", str(error)
        except Invalid as error:
            self.trial.status, self.trial.reason = "invalid", str(error)
        except (Failure, OSError) as error:
            self.trial.status, self.trial.reason = "error", describe(error)

    def _require_running(self) -> None:
        if hasattr(self, "testbed"):
            self.testbed.placement.require_running()


Step = Callable[[Attempt], Coroutine[Any, Any, None]]


@dataclass(frozen=True)
class Stage:
    """The cells of a batch begin each stage together, so that none starts while one is timed."""

    name: str
    doing: str
    steps: tuple[Step, ...]
    #: Whether all the batch's cells must be in it at once, and not only as many as there are cores.
    timed: bool = False
    #: Whether it takes so much CPU with these settings that the cell needs the machine to itself.
    alone: Callable[[Settings], bool] = lambda _: False


STAGES = (
    Stage("start", "starting", (Attempt.start, Attempt.attack)),
    Stage("timing", "checking links", (Attempt.check_timing,)),
    Stage("bandwidth", "checking links", (Attempt.check_bandwidth,), alone=link_checks.is_heavy),
    # With no wait in between, in which a kept connection might close.
    Stage("measure", "measuring", (Attempt.prime, Attempt.measure), timed=True),
)
#: All that makes a cell ready to be measured.
CHECKED = tuple(step for stage in STAGES if not stage.timed for step in stage.steps)
