"""Finds a release's pods, starts their nodes afresh for each round, and gathers their files."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

from pqdns.backends.kubernetes import capture, chaos, conditions, discovery, store
from pqdns.backends.kubernetes.agent import PodAgent
from pqdns.backends.kubernetes.api import Api
from pqdns.backends.kubernetes.conditions import Conditions, Described
from pqdns.backends.kubernetes.links import PodLinks
from pqdns.backends.kubernetes.release import Impairment, Release
from pqdns.backends.kubernetes.rpc import Unreachable
from pqdns.backends.kubernetes.uploads import NO_BOTTLENECK
from pqdns.backends.placement import Placement
from pqdns.concurrency import together
from pqdns.errors import Failure
from pqdns.plan.cell import Plan
from pqdns.plan.topology import NodeName, Topology
from pqdns.runs.records import Environment, Trial
from pqdns.runs.verdicts import Invalid, Unsupported


@contextmanager
def _losing_pods() -> Iterator[None]:
    try:
        yield
    except Unreachable as error:
        raise Invalid(f"{error}: it was deleted, recreated or restarted during the round") from None


class Pods:
    """The Kubernetes backend, as the release's client sees it."""

    #: From when a round is placed.
    links: PodLinks

    def __init__(self, api: Api, release: Release, plan: Plan, supervised: bool = False) -> None:
        self._api, self._release, self._supervised = api, release, supervised
        self._client = PodAgent("client", plan)
        #: Chosen once, so that every round has the same, and why `auto` passed over Chaos Mesh.
        self._impairment: Impairment | None = None
        self._passed_over: list[str] = []
        self._notes: list[str] = []
        self._found: dict[NodeName, discovery.Pod] = {}
        self._mtu: int | None = None
        self._watches: list[asyncio.Task[None]] = []
        #: The software's versions are known only to the pods that have it.
        self.environment: Environment | None = None

    @asynccontextmanager
    async def place(self, plan: Plan, folder: Path) -> AsyncIterator[Placement]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._client.host.clear)
            if plan.settings.network.queue:
                raise Unsupported(f"network.queue: {NO_BOTTLENECK}")
            described = await self._reach(plan.topology, stack)
            stack.push_async_callback(self._gather, plan, folder)
            stack.push_async_callback(self._stop_watching)
            agents, addresses = self.links.agents, dict(self.links.addresses)
            others = [agent for node, agent in agents.items() if node != "client"]
            with _losing_pods():
                conditions.require_possible(plan.settings)
                mtu = conditions.lowered_mtu(plan.settings.network, described)
                self._impairment = self._impairment or await self._choose_impairment(plan)
                real = conditions.real_network_ns(plan, described)
                given = Conditions(self._impairment, mtu, real)
                self._mtu = mtu or plan.settings.network.mtu
                self._notes = list(conditions.differences(plan.settings, mtu, described))
                placed = await self._placement(given)
                conditions.require_mtus(plan.settings, self._client.plan.topology, described)
                await together(store.hand_on(plan.settings, agent.receive) for agent in others)
                await together(agent.accept(given) for agent in others)
                await together(agent.start(addresses) for agent in agents.values())
            # A call held open to each, so that `require_running` costs a query no time.
            self._watches = [asyncio.create_task(agent.watch()) for agent in others]
            yield placed

    def record(self, trial: Trial) -> None:
        """What the cluster decided, as far as the round was placed."""
        trial.impairment, trial.mtu = self._impairment, self._mtu
        trial.machines = {node: pod.machine for node, pod in self._found.items()}
        trial.notes = self._passed_over + self._notes

    @asynccontextmanager
    async def join(self, plan: Plan) -> AsyncIterator[Placement]:
        """As a new client, with no link of its own, of nodes that the Job has left running."""
        async with AsyncExitStack() as stack:
            described, addresses = await self._reach(plan.topology, stack), self.links.addresses
            nodes = [node for node in described if node != "client"]
            for node in nodes:
                if any(described[node].addresses.get(n) != addresses[n] for n in nodes):
                    raise Failure(
                        f"the {node} node is not running: the Job did not start it (see its log), "
                        "or a pod has been recreated since. `helm upgrade` starts the testbed again"
                    )
            given = described["resolver"].conditions
            assert given
            placed = await self._placement(given)
            self.links.leave_out("client")
            await self.links.agents["resolver"].admit(addresses["client"])
            yield placed

    async def dismiss_client(self) -> None:
        """Leaves the other nodes running, for `dig`."""
        self.links.leave_out("client")
        await self.links.agents["resolver"].admit(None)

    async def _reach(self, topology: Topology, stack: AsyncExitStack) -> Described:
        found, described = await discovery.find(
            self._api, self._release, topology, self._supervised
        )
        remotes = {node: pod.remote() for node, pod in found.items() if node != "client"}
        for remote in remotes.values():
            stack.push_async_callback(remote.close)
        agents = {node: remote.agent for node, remote in remotes.items()} | {"client": self._client}
        here = described["client"] = await self._client.describe()
        elsewhere = {n: remote for n, remote in remotes.items() if described[n].boot != here.boot}
        addresses = {node: pod.address(topology.ip) for node, pod in found.items()}
        self._found, self.links = found, PodLinks(agents, addresses, elsewhere, None)
        return described

    def _chaos_mesh(self, topology: Topology) -> chaos.ChaosMesh:
        return chaos.ChaosMesh(self._api, self._release, topology, self._found)

    async def _choose_impairment(self, plan: Plan) -> Impairment:
        asked = self._release.impairment
        if asked == "builtin":
            return "builtin"
        beyond = conditions.beyond_chaos_mesh(plan.settings.network)
        why = beyond or await self._chaos_mesh(plan.topology).obstacle(self.links.agents)
        if why is None:
            return "chaos-mesh"
        if asked == "chaos-mesh":
            verdict = Unsupported if beyond else Invalid
            raise verdict(f"{why}; set kubernetes.impairment to builtin")
        self._passed_over = [f"pqdns's own emulator impaired the links: {why}"]
        return "builtin"

    async def _placement(self, given: Conditions) -> Placement:
        await self._client.accept(given)
        links, plan = self.links, self._client.plan
        if given.impairment == "chaos-mesh":
            links.chaos = self._chaos_mesh(plan.topology)
        return Placement(dict(links.agents), links.addresses, links, self._require_running, plan)

    def _require_running(self) -> None:
        errors = filter(None, (watch.exception() for watch in self._watches if watch.done()))
        with _losing_pods():
            for error in sorted(errors, key=lambda error: not isinstance(error, Unreachable)):
                raise error
        self._client.host.require_running()

    async def _stop_watching(self) -> None:
        watches, self._watches = self._watches, []
        for watch in watches:
            watch.cancel()
        await asyncio.gather(*watches, return_exceptions=True)

    async def _gather(self, plan: Plan, folder: Path) -> None:
        links = self.links
        agents = links.agents | {"client": self._client}
        for node, agent in agents.items():
            # A pod that has gone has already made the round invalid, or does no harm by now.
            with suppress(Failure):
                files = await agent.files()
                (folder / node).mkdir(parents=True, exist_ok=True)
                for name, data in files.items():
                    (folder / node / Path(name).name).write_bytes(data)
        if plan.settings.capture:
            capture.merge(folder, links.addresses, links.time_of, bool(links.chaos))
        with suppress(Failure):
            own = await together(agents[n].software() for n in ("resolver", *plan.topology.zones))
            found = {k: line for each in reversed(own) for k, line in each.software.items() if line}
            self.environment = own[0].model_copy(update={"software": own[0].software | found})
