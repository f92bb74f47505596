"""What a cluster decides for a cell, and in what that makes it differ from a local one."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pqdns.backends.kubernetes.release import Impairment
from pqdns.backends.sysctls import SYSCTLS
from pqdns.plan.cell import Plan
from pqdns.plan.topology import NodeName, Topology
from pqdns.runs.verdicts import Invalid, Unsupported
from pqdns.scenario.network import PEERS, Network
from pqdns.scenario.settings import Settings
from pqdns.transports import TRANSPORTS

#: Of the delay that every query of a probe waits for. So little more on another link does not show.
REAL_NETWORK_SHARE = 0.02


@dataclass(frozen=True)
class Conditions:
    impairment: Impairment
    #: In place of the default of `network.mtu`, where the pods' network carries less.
    mtu: int | None = None
    #: The delay that a real network between the pods' machines may add to any link.
    real_network_ns: int = 0


@dataclass(frozen=True)
class Description:
    """What a pod says of itself."""

    #: The same for pods that share a kernel, and so a clock.
    boot: str
    #: The largest packet that its interface and its routes carry.
    mtu: int
    interface_mtu: int
    sysctls: dict[str, str]
    #: These two are as its node was last started.
    addresses: dict[str, str]
    conditions: Conditions | None


Described = Mapping[NodeName, Description]


def lowered_mtu(network: Network, described: Described) -> int | None:
    """An MTU that the scenario sets is never changed."""
    most = min(pod.mtu for pod in described.values())
    return most if most < network.mtu and "mtu" not in network.model_fields_set else None


def real_network_ns(plan: Plan, described: Described) -> int:
    """Between machines no link can be as short as 0 ms."""
    if plan.settings.workload.replays or len({pod.boot for pod in described.values()}) == 1:
        return 0
    topology = plan.topology
    answering = (topology.addresses[at].path for at in topology.zones[plan.answering_level])
    return round(REAL_NETWORK_SHARE * min(path.delay for path in answering))


def require_mtus(settings: Settings, topology: Topology, described: Described) -> None:
    any_size = TRANSPORTS[settings.transport].any_size
    largest = settings.max_udp_size + (48 if topology.ip == "v6" else 28)
    for peer, address in topology.addresses.items():
        most = min(described[node].mtu for node in (address.node, "resolver"))
        if (mtu := address.path.mtu) > most:
            raise Invalid(f"the {peer} link's mtu is {mtu}, but the pods' network carries {most}")
        own = described[address.node].interface_mtu
        if peer != "client" and own > mtu and (any_size or largest > mtu):
            raise Unsupported(
                f"a name server cuts IP fragments to fit its interface, which in the {peer} pod "
                f"takes {own} bytes, so they would not cross a link with an mtu of {mtu}"
            )


def require_possible(settings: Settings) -> None:
    if TRANSPORTS[settings.transport].stream == "fast-open":
        raise Unsupported("a pod may not change the kernel's Fast Open key; use the local backend")


def beyond_chaos_mesh(network: Network) -> str | None:
    if network.is_drawn:
        return "Chaos Mesh cannot give each address a drawn path"
    if any(network.link(peer).is_bursty for peer in PEERS):
        return "Chaos Mesh's correlated loss does not keep its share"
    return None


def differences(settings: Settings, mtu: int | None, described: Described) -> Iterator[str]:
    if mtu:
        yield f"network.mtu is {mtu}, all that the pods' network carries"
    for name, sysctl in SYSCTLS.items():
        found = sorted({pod.sysctls[name] for pod in described.values()} - {sysctl.value})
        if found and sysctl.matters(settings):
            yield (
                f"{name} is {' or '.join(found)} in the pods, and {sysctl.value} locally; "
                "see kubernetes.sysctls"
            )
