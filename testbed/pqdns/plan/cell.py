"""A cell's plan: all that its nodes and its self-checks need to know."""

import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

from pqdns.algorithms import Algorithm
from pqdns.cache_folder import default_folder
from pqdns.plan import captured, delegations, hierarchy, signing
from pqdns.plan.captured import Captured
from pqdns.plan.costly import CostlyZones
from pqdns.plan.delegations import Delegation
from pqdns.plan.hierarchy import Hierarchy, about
from pqdns.plan.paths import Paths
from pqdns.plan.questions import Question, questions
from pqdns.plan.signing import SignedZone
from pqdns.plan.topology import NodeName, Topology
from pqdns.plan.traffic_signing import TrafficSigner
from pqdns.plan.traffic_zones import TrafficZones
from pqdns.plan.trust import Trust, chain_of_trust
from pqdns.plan.zones import outline, signer
from pqdns.plan.zones.cache import ZoneCache
from pqdns.plan.zones.outline import Outline
from pqdns.plan.zones.signer import Progress, silent
from pqdns.scenario.matrix import Cell
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS, Level
from pqdns.traffic import schedule
from pqdns.traffic.folder import Traffic
from pqdns.traffic.inputs import traffic_of


@dataclass(frozen=True)
class Plan:
    cell: Cell
    hierarchy: Hierarchy
    zones: dict[Level, SignedZone]
    trust: dict[Level, Trust]
    questions: list[Question]
    paths: Paths
    topology: Topology
    #: Only a cell that replays traffic has these.
    traffic_zones: TrafficZones | None = None
    traffic_signer: TrafficSigner | None = None
    #: The command that starts DNS Shotgun, if that sends the traffic.
    shotgun: str | None = None
    costly: CostlyZones | None = None

    @property
    def settings(self) -> Settings:
        return self.cell.settings

    @property
    def answering_level(self) -> Level:
        return self.questions[0].level

    def zone_on(self, node: NodeName) -> SignedZone | None:
        """The scenario's own zone that a node serves, if it serves one."""
        for level, servers in self.hierarchy.servers.items():
            if any(self.topology.addresses[at].node == node for at in servers.values()):
                return self.zones[level]
        return None

    def primers(self) -> list[Question]:
        """Each step down the chain, asked for singly so that none nears the resolver's limit."""
        root, tld, sld = (self.zones[level].origin for level in ("root", "tld", "sld"))
        steps = [(root, "DNSKEY"), (tld, "DS"), (tld, "DNSKEY"), (sld, "DS"), (sld, "DNSKEY")]
        return [Question(name, qtype) for name, qtype in steps]


class Planner:
    """Plans the cells of one scenario, reading each zone file and each traffic once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._cache = ZoneCache(default_folder())
        self._outlines: dict[tuple[Path, str | None], Outline] = {}
        self._traffic: dict[tuple[object, ...], Traffic] = {}
        self._captured: dict[str, Captured] = {}
        self._delegations: dict[tuple[object, ...], list[Delegation]] = {}
        self._schedules: set[tuple[str, int]] = set()
        self._tried: set[Algorithm] = set()

    def warnings(self) -> list[str]:
        """About the zone files read so far."""
        return [warning for zone in self._outlines.values() for warning in zone.warnings]

    def _read(self, file: Path, origin: str | None) -> Outline:
        if (file, origin) not in self._outlines:
            self._outlines[file, origin] = outline.of_file(file, origin, self._cache)
        return self._outlines[file, origin]

    def check(self, cell: Cell) -> tuple[Hierarchy, list[Question]]:
        """Everything that can be wrong with the input, short of signing it."""
        for key, own in cell.settings.own_programs().items():
            with about(".".join(key)):
                own.require_present()
        fitted, workload = self._fit(cell), cell.settings.workload
        Paths.of(cell.settings, self._folder)
        replay = (workload.model_dump_json(), cell.settings.seed)
        if workload.replays and replay not in self._schedules:
            with about("workload"):
                schedule.check(self._traffic_of(cell.settings).pellet, workload, cell.settings.seed)
            self._schedules.add(replay)
        return fitted

    def _fit(self, cell: Cell) -> tuple[Hierarchy, list[Question]]:
        own = set(cell.settings.algorithms().values()) - self._tried
        signer.try_plugins(own)
        self._tried |= own
        zones = self.hierarchy(cell.settings)
        if cell.settings.workload.replays:
            self._delegations_of(cell.settings, zones)
        return zones, questions(cell.settings, zones)

    def hierarchy(self, settings: Settings) -> Hierarchy:
        return hierarchy.build(settings, self._folder, self._read, self._cache)

    def _traffic_of(self, settings: Settings) -> Traffic:
        """Kept, since a traffic's digest takes a pass over all of it."""
        source = (settings.workload.traffic, settings.workload.generated, settings.seed)
        if source not in self._traffic:
            self._traffic[source] = traffic_of(settings.workload, settings.seed, self._folder)
        return self._traffic[source]

    def _delegations_of(
        self, settings: Settings, zones: Hierarchy
    ) -> tuple[Traffic, Captured, list[Delegation]]:
        with about("workload.traffic"):
            traffic = self._traffic_of(settings)
            if traffic.digest not in self._captured:
                self._captured[traffic.digest] = captured.read(traffic)
            records = self._captured[traffic.digest]
            own = {level for level in LEVELS if settings.zones.at(level).file}
            key = (traffic.digest, *(zones.zones[level].file for level in LEVELS), *sorted(own))
            if key not in self._delegations:
                self._delegations[key] = delegations.find(records, zones, own)
        return traffic, records, self._delegations[key]

    def plan(
        self,
        cell: Cell,
        progress: Progress = silent,
        nodes: Container[str] = LEVELS,
    ) -> Plan:
        """A zone that none of `nodes` serves gets its keys, but an empty body."""
        settings = cell.settings
        zones, asked = self._fit(cell)
        paths, traffic_zones, signer = Paths.of(settings, self._folder), None, None
        if settings.workload.replays:
            found = self._delegations_of(settings, zones)
            traffic_zones = TrafficZones.build(settings, zones, *found)
            topology = Topology.of(settings, paths, traffic_zones.hosting.operators)
            signer = TrafficSigner(traffic_zones, topology, settings, self._cache)
        else:
            topology = Topology.of(settings, paths)
        levels = [lv for lv in LEVELS if any(at in nodes for at in zones.servers[lv].values())]
        costly = (
            CostlyZones(own, settings, zones, self._cache) if (own := settings.costly) else None
        )
        signed = signing.sign(settings, zones, self._cache, progress, levels, signer, costly)
        trust, shotgun = chain_of_trust(settings), self.shotgun(cell)
        return Plan(
            cell,
            zones,
            signed,
            trust,
            asked,
            paths,
            topology,
            traffic_zones,
            signer,
            shotgun,
            costly,
        )

    def shotgun(self, cell: Cell) -> str | None:
        workload = cell.settings.workload
        if workload.kind != "shotgun":
            return None
        given = workload.shotgun.program
        return str(self._folder.absolute() / os.path.expanduser(given)) if given else "replay.py"  # noqa: PTH111
