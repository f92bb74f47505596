"""Signs the hierarchy. Address records wait until the nodes know where their peers are."""

import os
from collections.abc import Container, Mapping
from dataclasses import dataclass
from pathlib import Path

from pqdns.algorithms import label
from pqdns.plan.costly import CostlyZones
from pqdns.plan.hierarchy import BOGUS_LABEL, CHILD, WEAK_LABEL, Hierarchy, about, bogus_names
from pqdns.plan.traffic_signing import TrafficSigner
from pqdns.plan.trust import chain_of_trust
from pqdns.plan.zones import generated, names
from pqdns.plan.zones.cache import ZoneCache, validity
from pqdns.plan.zones.signer import Job, Progress, key_jobs
from pqdns.scenario.network import Peer
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS, Level

_ADDRESS_TYPE = {"v4": "A", "v6": "AAAA"}
_PLACEHOLDER = {"v4": "192.0.2.53", "v6": "2001:db8::53"}


@dataclass(frozen=True)
class SignedZone:
    origin: str
    #: Everything but the name servers' address records.
    body: Path
    #: What the parent, or for the root the resolver, is told: each DS record's data.
    ds: list[str]
    keys: list[Job]
    _signing: Job
    _ttl: int
    _address_type: str
    _own_servers: dict[str, Peer]
    _glue: dict[str, Peer]
    #: Knows the traffic's zones that it delegates.
    _traffic: TrafficSigner | None
    _cache: ZoneCache

    def address_records(self, addresses: Mapping[str, str]) -> str:
        """The rest of the zone, in zone-file text."""

        def records(servers: dict[str, Peer]) -> str:
            kind = f"{self._ttl} {self._address_type}"
            return "".join(f"{n} {kind} {addresses[at]}\n" for n, at in servers.items())

        own = records(self._own_servers)
        if own and self.keys:
            own = self._cache.write("sign-records", self._signing | {"records": own}).read_text()
        glue = self._traffic.glue(self.origin, self._ttl, addresses) if self._traffic else []
        return own + records(self._glue) + "".join(f"{line}\n" for line in glue)


def sign(
    settings: Settings,
    hierarchy: Hierarchy,
    cache: ZoneCache,
    progress: Progress,
    levels: Container[str] = LEVELS,
    traffic: TrafficSigner | None = None,
    costly: CostlyZones | None = None,
) -> dict[Level, SignedZone]:
    signed: dict[Level, SignedZone] = {}
    for level in reversed(LEVELS):
        child = signed[CHILD[level]] if level in CHILD else None
        with about(f"zones.{level}"):
            wanted = progress if level in levels else None
            below = costly if level == "tld" else None
            signed[level] = _sign_zone(
                settings, hierarchy, level, child, traffic, below, cache, wanted
            )
    return signed


def _sign_zone(
    settings: Settings,
    hierarchy: Hierarchy,
    level: Level,
    child: SignedZone | None,
    traffic: TrafficSigner | None,
    costly: CostlyZones | None,
    cache: ZoneCache,
    progress: Progress | None,
) -> SignedZone:
    """Without `progress`, the body is left empty."""
    zone, outline = settings.zones.at(level), hierarchy.zones[level]
    origin, ip = outline.origin, settings.network.ip
    ttl = generated.TTL if zone.ttl is None else zone.ttl
    identity = {
        "origin": origin,
        "seed": settings.seed,
        "keys": key_jobs(settings.keyset(level), settings.numbers(), settings.algorithms()),
    }
    keys = cache.ask("keys", identity)["keys"] if identity["keys"] else []

    bogus = bogus_names(settings, level, origin)
    servers = hierarchy.addresses_in(level)
    deferred = [{"name": name, "type": _ADDRESS_TYPE[ip]} for name in servers]
    remove = list(deferred)
    owners = bogus.values() or [names.under(BOGUS_LABEL, origin)]
    add = [f'{owner} {ttl} TXT "corrupted on purpose"' for owner in owners]
    only_by = {owner: number for number, owner in bogus.items()} if len(bogus) > 1 else {}
    if refused := chain_of_trust(settings)[level].refused_algorithms:
        only_by[weak := names.under(WEAK_LABEL, origin)] = settings.numbers()[min(refused)]
        add.append(f'{weak} {ttl} TXT "only a classical signature"')
    add += [f"{name} {ttl} {_ADDRESS_TYPE[ip]} {_PLACEHOLDER[ip]}" for name in servers]
    for name, served in [(origin, level), *([(child.origin, CHILD[level])] if child else [])]:
        present = outline.owners[name].name_servers if name in outline.owners else []
        if sorted(present) != sorted(hierarchy.servers[served]):
            remove.append({"name": name, "type": "NS"})
            add += [f"{name} {ttl} NS {server}" for server in hierarchy.servers[served]]
    if child:
        remove.append({"name": child.origin, "type": "DS"})
        add += [f"{child.origin} {ttl} DS {ds}" for ds in child.ds]
    if traffic and progress:
        below = traffic.children(origin)
        remove += [{"name": z.origin, "type": kind} for z in below for kind in ("NS", "DS")]
        add += traffic.delegations(origin, ttl)
    if costly and progress:
        add += costly.delegations(ttl)

    signing = identity | validity()
    job = signing | {
        "file": str(outline.file),
        **hierarchy.denials[level].job(),
        "ttl": zone.ttl,
        "remove": remove,
        "add": "\n".join(add) + "\n",
        "corrupt": list(bogus.values()),
        "defer": deferred,
    }
    if only_by:
        job["signedOnlyBy"] = only_by
    algorithms = " and ".join(dict.fromkeys(label(key["algorithm"]) for key in keys))
    own = {name: at for name, at in servers.items() if hierarchy.is_authoritative(level, name)}
    return SignedZone(
        origin,
        cache.write("sign", job, progress(f"Signing {origin} with {algorithms}") if keys else None)
        if progress
        else Path(os.devnull),
        [key["ds"] for key in keys if key["ds"]],
        keys,
        signing,
        ttl,
        _ADDRESS_TYPE[ip],
        own,
        {name: at for name, at in servers.items() if name not in own},
        traffic if progress else None,
        cache,
    )
