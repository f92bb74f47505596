"""A node's routes: to its peers with the scenario's TCP settings, and to nowhere else."""

from collections.abc import Callable

from pqdns.host import SCRATCH, Host
from pqdns.node.addresses import DNS_PORT, ENCRYPTED_PORT, Addresses, is_ipv6, local_prefix
from pqdns.plan.cell import Plan
from pqdns.plan.topology import NodeName

INTERFACE = "eth0"
#: On the sidecar's own sockets, which must not be led back into it.
SIDECAR_MARK = 1
_LOCAL_TABLE = 53


async def confine(host: Host, plan: Plan, addresses: Addresses, gateway: str) -> None:
    """Real zones hold real addresses, so the rules refuse whatever else the node sends."""
    lines = peer_routes(host.name, plan, addresses, lambda _: f"via {gateway}")
    # Last, since it would hide the gateway from the routes above.
    lines.append("rule add priority 300 iif lo prohibit")
    await apply(host, is_ipv6(addresses[host.name]), lines)


async def forward_prefix(host: Host, ip: str, address: str) -> None:
    """For a server that would not reply from the address that was asked: the kernel sees to it."""
    for protocol, port in (("udp", DNS_PORT), ("tcp", DNS_PORT), ("tcp", ENCRYPTED_PORT)):
        asked = ["-d", str(local_prefix(host.name, ip)), "-p", protocol, "--dport", str(port)]
        rule = ["-t", "nat", "-A", "PREROUTING", *asked, "-j", "DNAT", "--to-destination", address]
        await firewall(host, ip == "v6", rule)


async def firewall(host: Host, ipv6: bool, rule: list[str]) -> None:
    # The legacy iptables takes a lock in /run, which an ordinary user cannot write to.
    iptables = "ip6tables" if ipv6 else "iptables"
    await host.call(["env", f"XTABLES_LOCKFILE={SCRATCH}/lock", iptables, *rule])


async def apply(host: Host, ipv6: bool, lines: list[str]) -> None:
    await host.call(["ip", "-6" if ipv6 else "-4", "-batch", "-"], "\n".join(lines) + "\n")


def peer_routes(
    node: NodeName, plan: Plan, addresses: Addresses, way: Callable[[str], str]
) -> list[str]:
    """Commands for `ip`. `way` gives the words that say how a peer's address is reached."""
    own, network, topology = addresses[node], plan.settings.network, plan.topology
    shared = {name: str(local_prefix(name, topology.ip)) for name in topology.shared_nodes()}
    # By address or prefix, the peer whose link it is behind.
    peers = {addresses["resolver"]: node}
    if node == "resolver":
        # On Kubernetes the resolver outlives its client.
        peers = {addresses[n]: n for n in topology.nodes if n != node and n in addresses}
        peers |= {prefix: name for name, prefix in shared.items()}
    tcp = f"congctl {network.tcp.congestion} initcwnd {network.tcp.initial_window}"
    lines = [f"route add local {shared[node]} dev lo"] if node in shared else []
    for peer, name in peers.items():
        mtu = topology.addresses[name].path.mtu
        lines.append(f"route replace {peer} {way(peer)} dev {INTERFACE} mtu {mtu} {tcp}")
        lines.append(f"rule add priority 200 iif lo to {peer} lookup main")
    if node == "resolver" and plan.topology.nodes[node].sidecar:
        # The resolver's queries to the servers go to its sidecar instead.
        lines.append(f"route add local default dev lo table {_LOCAL_TABLE} src {own}")
        lines += [
            f"rule add priority 100 fwmark 0/{SIDECAR_MARK} iif lo ipproto {protocol} "
            f"dport {DNS_PORT} to {peer} lookup {_LOCAL_TABLE}"
            for peer, name in peers.items()
            if name != "client"
            for protocol in ("udp", "tcp")
        ]
    return lines
