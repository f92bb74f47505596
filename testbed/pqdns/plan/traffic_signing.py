"""Signs the traffic's zones, a node's at a time, once the servers' addresses are known."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from string import ascii_lowercase

from pqdns.plan.delegations import Delegation
from pqdns.plan.hosting import NameServer
from pqdns.plan.topology import NodeName, Topology
from pqdns.plan.traffic_zones import TrafficZones
from pqdns.plan.zones import generated, names
from pqdns.plan.zones.cache import BATCH, ZoneCache, validity
from pqdns.plan.zones.signed import denial_named
from pqdns.plan.zones.signer import Job, OnProgress, key_jobs
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS

#: Of its SOA, its NS, a name's records, that name's denial and the apex's.
_LEAST_SIGNATURES = 5
#: Among so many names, the records of one denial are nearly always different ones.
_MAX_FILLERS = 40


def fillers(rrsets: int) -> list[str]:
    """Labels across the alphabet, for a zone that stands for one of so many RRsets."""
    count, pairs = min(rrsets // 16, _MAX_FILLERS), list(product(ascii_lowercase, repeat=2))
    return ["".join(pairs[n * len(pairs) // count]) + "-pqdns" for n in range(count)]


class TrafficSigner:
    def __init__(
        self, zones: TrafficZones, topology: Topology, settings: Settings, cache: ZoneCache
    ) -> None:
        self._zones, self._hosting = zones, zones.hosting
        self._settings, self._cache = settings, cache
        numbers, known = settings.numbers(), settings.algorithms()
        self._keys = {lv: key_jobs(settings.keyset(lv), numbers, known) for lv in LEVELS}
        self._children: dict[str, list[Delegation]] = defaultdict(list)
        self._on_node: dict[NodeName, list[Delegation]] = defaultdict(list)
        self._folders: dict[tuple[NodeName, int], Path] = {}
        for origin, zone in zones.by_origin.items():
            self._children[zone.parent].append(zone)
            servers = self._hosting.name_servers[origin]
            for node in {topology.addresses[server.address].node for server in servers}:
                self._on_node[node].append(zone)

    def children(self, origin: str) -> list[Delegation]:
        return self._children.get(origin, [])

    def least_bytes(self) -> int:
        """The signatures alone of what every domain has."""
        known, keys = self._settings.algorithms(), self._settings.keyset("sld")
        each = sum(known[key.algorithm].signature_bytes for key in keys if key.signs_data)
        return len(self._zones.signed) * _LEAST_SIGNATURES * each

    def delegations(self, parent: str, ttl: int) -> Iterator[str]:
        """The NS and DS records of the traffic's zones below it."""
        zones = self.children(parent)
        for zone in zones:
            for server in self._hosting.name_servers[zone.origin]:
                yield f"{zone.origin} {ttl} NS {server.host}"
        for start in range(0, len(zones), BATCH):
            jobs = [job for job in map(self._identity, zones[start : start + BATCH]) if job["keys"]]
            results = self._cache.ask("keys-many", {"jobs": jobs})["results"] if jobs else []
            for job, result in zip(jobs, results, strict=True):
                yield from (
                    f"{job['origin']} {ttl} DS {k['ds']}" for k in result["keys"] if k["ds"]
                )

    def glue(self, parent: str, ttl: int, addresses: Mapping[str, str]) -> list[str]:
        """As at a registry: for each name server of its children that lies within the zone."""
        below = self.children(parent)
        used = (server for zone in below for server in self._hosting.name_servers[zone.origin])
        return _address_records(dict.fromkeys(used), parent, ttl, addresses)

    def zones_of(
        self, node: NodeName, addresses: Mapping[str, str], on_progress: OnProgress | None = None
    ) -> tuple[list[str], Path]:
        """The node's origins, and the folder that has the nth one's zone as `n.zone`."""
        zones, valid = self._on_node.get(node, []), validity()
        # A local cell asks before the run, and then in every round.
        key = node, hash(tuple(addresses.items()))
        folder = self._folders.get(key)
        if folder is None or not self._cache.still_has(folder, len(zones)):
            folder = self._folders[key] = self._cache.write_many(
                len(zones), lambda n: self._job(zones[n], addresses) | valid, on_progress
            )
        return [zone.origin for zone in zones], folder

    def _job(self, zone: Delegation, addresses: Mapping[str, str]) -> Job:
        origin, ttl, level = zone.origin, generated.TTL, self._settings.zones.at(zone.level)
        own = self._hosting.name_servers[origin]
        hosts = (*own, *self._hosting.other_hosts.get(origin, ()))
        lines = [*generated.apex(origin, [server.host for server in own]), *zone.records]
        lines += _address_records(hosts, origin, ttl, addresses)
        if zone.level == "tld":
            lines += [*self.delegations(origin, ttl), *self.glue(origin, ttl, addresses)]
        content: Job = {"ttl": level.ttl, "threads": 1}
        if level.stands_for and zone.queries:
            lines += (f'{label} TXT ""' for label in fillers(level.stands_for))
            content["excerptOf"] = level.stands_for
        content["add"] = "\n".join(lines) + "\n"
        return self._identity(zone) | content | denial_named(level.denial).job()

    def _identity(self, zone: Delegation) -> Job:
        keys = self._keys[zone.level] if zone.origin in self._zones.signed else []
        return {"origin": zone.origin, "seed": self._settings.seed, "keys": keys}


def _address_records(
    servers: Iterable[NameServer], origin: str, ttl: int, addresses: Mapping[str, str]
) -> list[str]:
    within = ((host, addresses[at]) for host, at in servers if names.is_within(host, origin))
    return [f"{host} {ttl} {'AAAA' if ':' in ip else 'A'} {ip}" for host, ip in within]
