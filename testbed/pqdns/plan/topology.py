"""A cell's network as plain data. Backends place it, agents start it, and the chart renders it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self, cast

from pqdns.plan.paths import Paths
from pqdns.scenario.network import Link, Middlebox, Peer, role
from pqdns.scenario.settings import Settings
from pqdns.scenario.zones import LEVELS, MAX_NODES, Level
from pqdns.transports import TRANSPORTS

NodeName = str
#: The nodes among which a level's addresses are shared, when they are too many to have one each.
SHARED_NODES: dict[Level, int] = {"root": 1, "tld": 1, "sld": 8}
_TLD_SERVERS = 2


class Operator(NamedTuple):
    """Who runs an address."""

    name: str
    anycast: bool


@dataclass(frozen=True)
class Node:
    """A namespace or a pod, and what runs there."""

    role: Literal["resolver", "client", "server"]
    software: str | None = None
    #: The transport of its sidecar, if it has one.
    sidecar: str | None = None


@dataclass(frozen=True, slots=True)
class Address:
    """One that the resolver exchanges packets with. Only its backend knows the IP address."""

    node: NodeName
    path: Link


@dataclass(frozen=True)
class Topology:
    ip: str
    nodes: dict[NodeName, Node]
    #: By name. A node's first address has the node's name.
    addresses: dict[Peer, Address]
    #: The addresses that serve each level's zones. The nodes' own come first.
    zones: dict[Level, list[Peer]]
    middlebox: Middlebox

    @classmethod
    def of(
        cls,
        settings: Settings,
        paths: Paths | None = None,
        operators: Mapping[Peer, Operator] | None = None,
    ) -> Self:
        """Without the traffic's `operators`, it has only the nodes' own addresses.

        Without `paths`, each address has its link as set, and nothing that a profile draws.
        """
        operators = operators or {}

        def path(name: Peer) -> Link:
            return (
                paths.to(name, *operators.get(name, ())) if paths else settings.network.link(name)
            )

        counts = {level: node_count(settings, level) for level in LEVELS}
        zones = {level: [address_name(level, n) for n in range(counts[level])] for level in LEVELS}
        nodes = {
            "resolver": Node("resolver", settings.resolver.software, settings.resolver_sidecar()),
            "client": Node("client"),
        }
        for level, names in zones.items():
            sidecar = _server_sidecar(settings, level)
            server = Node("server", settings.zones.software_at(level), sidecar)
            nodes |= dict.fromkeys(names, server)
        homes = {name: name for name in nodes if name != "resolver"}
        for name in operators:
            if name not in homes:
                level = cast(Level, role(name))
                homes[name] = node_of(name, counts[level])
                zones[level].append(name)
        addresses = {n: Address(node, path(n)) for n, node in homes.items()}
        return cls(settings.network.ip, nodes, addresses, zones, settings.middlebox)

    def servers(self) -> list[NodeName]:
        return [name for name, node in self.nodes.items() if node.role == "server"]

    def shared_nodes(self) -> set[NodeName]:
        """Those with more addresses than their own."""
        return {address.node for name, address in self.addresses.items() if name != address.node}

    def paths(self) -> dict[Peer, Link]:
        return {name: address.path for name, address in self.addresses.items()}


def equal_servers(settings: Settings, level: Level) -> int | None:
    """How many addresses the level has, unless the hosting model decides."""
    zones = settings.zones
    each = zones.at(level).name_servers or 1
    if not settings.workload.replays:
        return each
    if level == "tld" and zones.tld_servers:
        return zones.tld_servers
    if zones.servers == "auto":
        return None
    return {"root": each, "tld": max(each, _TLD_SERVERS), "sld": zones.servers}[level]


def has_node_for_each(settings: Settings, level: Level) -> bool:
    count = equal_servers(settings, level)
    return count is not None and count <= MAX_NODES


def node_count(settings: Settings, level: Level) -> int:
    count = equal_servers(settings, level)
    return count if count and has_node_for_each(settings, level) else SHARED_NODES[level]


def address_name(level: str, index: int) -> Peer:
    """From 0: `sld`, `sld2` and so on."""
    return f"{level}{index + 1}" if index else level


def address_index(name: Peer) -> int:
    return int(name.removeprefix(role(name)) or 1) - 1


def node_of(name: Peer, nodes: int) -> NodeName:
    """A level's addresses take its nodes in turn."""
    return address_name(role(name), address_index(name) % nodes)


def _server_sidecar(settings: Settings, level: Level) -> str | None:
    transport = TRANSPORTS[settings.transport]
    absent = transport.deployable and settings.sidecar.side == "resolver"
    most = min(settings.server_driver(each).max_udp_size for each in LEVELS)
    needed = settings.max_udp_size > most or settings.uses_sigtag()
    by_itself = not needed and settings.streams.suit_server(
        transport, settings.server_driver(level)
    )
    if transport.server_sidecar and not (absent or by_itself):
        return transport.name
    return "tcp-fresh" if needed else None
