"""Where the nodes are. They learn it when they start."""

from collections.abc import Mapping
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import Annotated

from pydantic import AfterValidator

from pqdns.plan.topology import SHARED_NODES, NodeName, Topology, address_index
from pqdns.scenario.network import PEERS, role
from pqdns.scenario.zones import MAX_NODES

#: Those that every cell has.
NODES: tuple[NodeName, ...] = ("resolver", *PEERS)
#: IP addresses, by their names in the Topology, and the resolver's own.
Addresses = Mapping[str, str]
#: Checked where it comes from another pod.
IpAddress = Annotated[str, AfterValidator(lambda text: str(ip_address(ip_address(text).packed)))]

ANY_ADDRESS = {"v4": "0.0.0.0", "v6": "::"}
DNS_PORT = 53
#: Of DNS over TLS and over QUIC.
ENCRYPTED_PORT = 853
ECHO_PORT = 5301


def node_number(node: NodeName) -> int:
    """From 1 to 255, whatever other nodes the cell has."""
    if node in NODES:
        return NODES.index(node) + 1
    first = {"root": len(NODES), "tld": MAX_NODES, "sld": 2 * MAX_NODES}[role(node)]
    return first + address_index(node) + 1


def local_address(node: NodeName, ip: str, host: int = 2) -> str:
    """The local backend's address for a node, from the ranges kept for benchmarking."""
    n = node_number(node)
    return f"2001:2:0:{n}::{host}" if ip == "v6" else f"198.18.{n}.{host}"


def local_prefix(node: NodeName, ip: str) -> IPv4Network | IPv6Network:
    """The further addresses of a node that has many."""
    if ip == "v6":
        return IPv6Network(f"2001:2:0:{0x1000 + node_number(node):x}::/64")
    above = {"root": "198.18.208.0/20", "tld": "198.18.224.0/19"}
    return IPv4Network(above.get(node) or f"198.19.{32 * address_index(node)}.0/19")


def local_addresses(topology: Topology) -> dict[str, str]:
    """The resolver's, and every address of the Topology."""
    found = {node: local_address(node, topology.ip) for node in topology.nodes}
    prefixes = {node: local_prefix(node, topology.ip) for node in topology.shared_nodes()}
    for level, names in topology.zones.items():
        for name in names:
            if name not in found:
                prefix = prefixes[topology.addresses[name].node]
                found[name] = str(prefix[address_index(name) // SHARED_NODES[level]])
    return found


def is_ipv6(address: str) -> bool:
    return ":" in address


def endpoint(address: str, port: int = DNS_PORT) -> str:
    return f"[{address}]:{port}" if is_ipv6(address) else f"{address}:{port}"
