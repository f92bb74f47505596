"""The validating resolver: the chosen software, and maybe a sidecar."""

import json
from collections.abc import Sized
from typing import Literal

from pqdns.host import SCRATCH, Host
from pqdns.node import streams
from pqdns.node.addresses import ANY_ADDRESS, Addresses, endpoint
from pqdns.node.routing import SIDECAR_MARK
from pqdns.node.sidecar import Sidecar
from pqdns.plan.cell import Plan
from pqdns.plan.zones.definitions import definitions
from pqdns.scenario.zones import LEVELS
from pqdns.software import library
from pqdns.software.drivers import ResolverDriver, ResolverSetup
from pqdns.transports import MIN_EDNS_SIZE, TRANSPORTS

_CACHE_MEGABYTES = 100
MAX_CACHE_MEGABYTES = 4096
#: The resolver must hear of its sidecar's failure before its own limit.
_GIVE_UP_EARLY_MS = 500
_MAX_SIDECAR_KIB = 2**26
#: All but the key and the signature, in the smallest answer that has a DNSKEY and its RRSIG.
_AROUND_KEYS = 73


def _cache_megabytes(plan: Plan) -> int:
    """Room for all that is asked, twice over. A resolver may take it all as it starts."""
    if plan.traffic_zones is None:
        # No answer is over 64 kB.
        asked = min(len(plan.questions), plan.settings.workload.queries)
        return min(10 + asked // 8, _CACHE_MEGABYTES)
    known = plan.settings.algorithms()
    keys = [[known[key.algorithm] for key in plan.settings.keyset(lv)] for lv in LEVELS]
    signed = 300 + max(sum(key.signature_bytes for key in keyset) for keyset in keys)
    published = max(sum(key.public_key_bytes for key in keyset) for keyset in keys)
    zones, names = len(plan.traffic_zones.by_origin), plan.traffic_zones.captured.asked
    records = sum(map(len, plan.traffic_zones.captured.records.values()))
    records += len(plan.traffic_zones.hosting.operators)
    needed = (records + 4 * zones) * signed + zones * published + 300 * len(names)
    return min(_CACHE_MEGABYTES + 2 * needed // 2**20, MAX_CACHE_MEGABYTES)


def _sidecar_kib(plan: Plan) -> int:
    """A cookie, a DS or a ladder that it had no room for would cost a round trip."""
    settings, known = plan.settings, plan.settings.algorithms()
    each = 16 * TRANSPORTS[settings.transport].follows_ds
    if settings.uses_sigtag():
        keys = ([known[key.algorithm] for key in settings.keyset(lv)] for lv in LEVELS)
        # Ladders get an eighth of it, and take up to 2 kB more than their signatures.
        each += max(sum(16 + a.signature_bytes // 128 for a in own if a.ladders_by) for own in keys)
    zones = len(plan.traffic_zones.by_origin) if plan.traffic_zones else 0
    # Tickets get a sixteenth of it.
    each_address = 64 if TRANSPORTS[settings.transport].is_encrypted else 32
    return min(2**16 + each_address * len(plan.topology.addresses) + each * zones, _MAX_SIDECAR_KIB)


def _hints(plan: Plan) -> dict[str, str]:
    """For `tcp-hint`. A resolver knows the sizes of only the algorithms that it validates."""
    settings, known = plan.settings, plan.settings.algorithms()
    used, numbers = settings.used_algorithms(), settings.numbers()
    room = settings.max_udp_size - _AROUND_KEYS
    large = (
        numbers[n] for n in used if known[n].public_key_bytes + known[n].signature_bytes > room
    )
    anchored = (ds.split()[1] for ds in plan.zones["root"].ds)
    # No key has algorithm 0, which so stands for an empty list.
    return {
        "large-algorithms": ",".join(str(n) for n in large if n in settings.resolver_numbers())
        or "0",
        "root-algorithms": ",".join(anchored) or "0",
    }


def _sidecar_options(plan: Plan, addresses: Addresses) -> list[str]:
    settings, topology = plan.settings, plan.topology
    driver = settings.resolver_driver()
    retries, kept = driver.retries, settings.kept_connections()
    values: dict[str, object] = {
        "mark": SIDECAR_MARK,
        "max-udp-size": settings.max_udp_size,
        "window": settings.sidecar.window
        if TRANSPORTS[settings.transport].windowed
        else "unlimited",
        "memory": f"{_sidecar_kib(plan)}KiB",
        "first-timeout": retries.first_timeout_ms,
        "timeout-margin": retries.margin_ms,
        "min-timeout": retries.min_timeout_ms,
        "max-timeout": retries.max_timeout_ms,
        "steady-timeouts": retries.steady_timeouts,
        "tcp-after": retries.tcp_after or "never",
        "max-udp-timeout": retries.max_udp_timeout_ms or "never",
        "connect-timeout": retries.connect_timeout_ms or "never",
        "give-up": 1000 * driver.limit_seconds - _GIVE_UP_EARLY_MS,
        "pool-idle": kept.idle_ms,
        "pool-size": kept.most,
    }
    if settings.uses_sigtag():
        values["sigtag"] = f"{SCRATCH}/{library.VERDICTS}"
    if TRANSPORTS[settings.transport].follows_ds:
        values |= _hints(plan)
    if settings.stream():
        values |= streams.resolver_options(settings)
    # A wildcard needs the resolver to share its port, which a user's own program may not do.
    servers = [addresses[server] for server in topology.servers()]
    if topology.shared_nodes():
        servers = [ANY_ADDRESS[topology.ip]]
    listeners = (f"--listen={endpoint(server)}" for server in servers)
    return ["--transparent", *listeners, *(f"--{key}={value}" for key, value in values.items())]


def _fetched_ahead(plan: Plan) -> Literal["all", "keys"] | None:
    row, nodes = TRANSPORTS[plan.settings.transport], plan.topology.nodes
    groups: list[Sized] = [*plan.hierarchy.servers.values()]
    groups += plan.traffic_zones.hosting.name_servers.values() if plan.traffic_zones else ()
    if row.stream or nodes["resolver"].sidecar != row.name or max(map(len, groups)) == 1:
        return None
    if row.follows_ds:
        return "keys"
    served = any(nodes[name].sidecar == row.name for name in plan.topology.servers())
    return "all" if row.server_sidecar and served else None


async def start(
    host: Host, plan: Plan, addresses: Addresses, loopback: bool
) -> tuple[ResolverDriver, Sidecar | None]:
    transport = plan.topology.nodes["resolver"].sidecar
    settings, supported = plan.settings, plan.settings.resolver_numbers()
    # Its sidecar puts the scenario's size on the wire, and hands over larger answers locally.
    udp_size = settings.resolver_driver().max_udp_size if transport else settings.max_udp_size
    setup = ResolverSetup(
        address=addresses["resolver"],
        loopback=loopback,
        ipv6=settings.network.ip == "v6",
        max_udp_size=max(udp_size, MIN_EDNS_SIZE),
        anchors=[ds for ds in plan.zones["root"].ds if int(ds.split()[1]) in supported],
        root_servers={name: addresses[at] for name, at in plan.hierarchy.servers["root"].items()},
        root_zone=plan.zones["root"].body,
        foreign_servers={n: addresses[v] for n, v in plan.hierarchy.foreign_servers().items()},
        algorithms=supported,
        definitions=json.dumps(definitions(settings.algorithms().values())),
        cache_size=settings.resolver.cache_size,
        # A costly zone has two answers of up to 64 kB.
        ample_megabytes=_cache_megabytes(plan)
        + (len(plan.costly.origins) // 4 if plan.costly else 0),
        sigtag=settings.uses_sigtag(),
        strict=settings.resolver.policy == "strict",
        counters=plan.traffic_zones is not None,
        # Towards a sidecar too, so that its timers for TCP are the ones that run.
        tcp_only=bool(settings.stream()),
        fetched_ahead=_fetched_ahead(plan),
    )
    driver = await settings.resolver_driver().start(host, setup)

    sidecar = None
    if transport:
        options = _sidecar_options(plan, addresses)
        sidecar = await Sidecar.start(host, "resolver", transport, options, settings.sidecar.guard)
    return driver, sidecar
