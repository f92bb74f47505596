"""The `network` and `middlebox` sections: each node's link to the resolver."""

from dataclasses import dataclass
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SerializerFunctionWrapHandler,
    model_serializer,
    model_validator,
)

from pqdns.scenario.base import LISTED, WHOLE, Section, fold, one_of
from pqdns.scenario.units import SECOND, Bandwidth, Duration, Percentage, format_duration
from pqdns.scenario.zones import LEVELS

#: A node at the far end of one of the resolver's links: one of PEERS, or such as `sld3`.
Peer = str
#: Those that every cell has. Each has link settings, which the other servers of its level share.
PEERS: tuple[Peer, ...] = ("client", *LEVELS)

MAX_DELAY = 5 * SECOND
MIN_IPV6_MTU = 1280
MIDDLEBOX_RULES = (
    "unknown-types",
    "unknown-options",
    "query-records",
    "ip-fragments",
    "large-udp",
    "tcp",
    "unseen-tcp",
)


def role(node: str) -> str:
    """`sld3` is one of the servers of the `sld` level."""
    return node.rstrip("0123456789")


@dataclass(frozen=True)
class Link:
    """One node's link to the resolver, the same in each direction."""

    delay: int
    jitter: int
    bandwidth: float | None
    loss: float
    mtu: int


class LinkSettings(Section):
    delay: Duration = 0
    """One way, up to 5s."""
    jitter: Duration = 0
    """Each packet's delay is uniform within this much of `delay`, as with netem."""
    bandwidth: Bandwidth = None
    """IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000."""
    loss: Percentage = 0.0
    """Per packet and direction. The client's link loses nothing unless it sets its own."""
    mtu: Annotated[int, Field(ge=576, le=65535), WHOLE] = 1500
    """From 576, or from 1280 with IPv6."""


class LinkOverride(LinkSettings):
    """Only the keys that it sets count, so only those are written out."""

    @model_serializer(mode="wrap")
    def _only_what_is_set(self, handler: SerializerFunctionWrapHandler) -> Any:
        return {key: value for key, value in handler(self).items() if key in self.model_fields_set}


class Tcp(Section):
    congestion: Annotated[str, one_of("congestion control", ["cubic", "reno", "bbr"])] = "cubic"
    """Never inherited from the host."""
    initial_window: Annotated[int, Field(ge=1, le=100), WHOLE] = 10
    """In segments, up to 100."""


def _ip_version(value: object) -> object:
    return {"4": "v4", "ipv4": "v4", "6": "v6", "ipv6": "v6"}.get(fold(value), value)


class Network(LinkSettings):
    ip: Annotated[str, one_of("IP version", ["v4", "v6"]), BeforeValidator(_ip_version)] = "v4"
    """On every link."""
    tcp: Tcp = Tcp()
    client: LinkOverride = LinkOverride()
    root: LinkOverride = LinkOverride()
    tld: LinkOverride = LinkOverride()
    sld: LinkOverride = LinkOverride()

    def link(self, peer: Peer) -> Link:
        values = {key: getattr(self, key) for key in LinkSettings.model_fields}
        if peer == "client":
            values["loss"] = 0.0
        own: LinkOverride = getattr(self, role(peer))
        return Link(**values | {key: getattr(own, key) for key in own.model_fields_set})

    @model_validator(mode="after")
    def _links_are_possible(self) -> Self:
        for peer in PEERS:
            link = self.link(peer)
            if link.delay > MAX_DELAY:
                raise ValueError(f"the {peer} link's delay is over {format_duration(MAX_DELAY)}")
            if link.jitter > link.delay:
                raise ValueError(f"the {peer} link's jitter is larger than its delay")
            if link.loss > 0.5:
                raise ValueError(f"the {peer} link's loss is over 50%")
            if self.ip == "v6" and link.mtu < MIN_IPV6_MTU:
                raise ValueError(f"the {peer} link's mtu is below IPv6's least, {MIN_IPV6_MTU}")
        return self


class Middlebox(Section):
    drop: Annotated[
        list[Annotated[str, one_of("middlebox rule", MIDDLEBOX_RULES)]],
        LISTED,
        AfterValidator(lambda rules: sorted(set(rules))),
    ] = Field(default=[])
    """What it drops between the resolver and the servers."""
    rate: Percentage = 1.0
    """The share of matching packets that it drops."""
