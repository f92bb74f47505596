"""The `network` and `middlebox` sections: each node's link to the resolver."""

from dataclasses import dataclass, replace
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
from pqdns.scenario.inputs import PROFILES, Reference
from pqdns.scenario.units import (
    MILLISECOND,
    SECOND,
    Bandwidth,
    Chance,
    Duration,
    DurationOrUnlimited,
    Percentage,
    format_duration,
)
from pqdns.scenario.zones import LEVELS

#: A node at the far end of one of the resolver's links: one of PEERS, or such as `sld3`.
Peer = str
#: Those that every cell has. Each has link settings, which the other servers of its level share.
PEERS: tuple[Peer, ...] = ("client", *LEVELS)

MAX_DELAY = 5 * SECOND
MAX_LOSS = 0.5
MAX_BURST = 0.9
MIN_QUEUE, MAX_QUEUE = MILLISECOND, 2 * SECOND
MAX_FLOWS = 64
MIN_IPV6_MTU = 1280
MIDDLEBOX_RULES = (
    "unknown-types",
    "unknown-options",
    "query-records",
    "ip-fragments",
    "large-udp",
    "tcp",
    "unseen-tcp",
    "syn-data",
    "port-853",
)


def role(node: str) -> str:
    """`sld3` is one of the servers of the `sld` level."""
    return node.rstrip("0123456789")


@dataclass(frozen=True)
class Link:
    """The path between one address and the resolver, the same in each direction."""

    delay: int
    jitter: int
    bandwidth: float | None
    loss: float
    mtu: int
    burst: float = 0.0
    #: With this, `bandwidth` is that of the bottleneck, which it shares with the other such paths.
    queue: int | None = None
    refuses_tcp: bool = False
    drops_fragments: bool = False

    @property
    def drops(self) -> bool:
        """Whether it may drop any packet."""
        return bool(self.loss or self.queue or self.refuses_tcp or self.drops_fragments)

    @property
    def is_bursty(self) -> bool:
        return self.burst > self.loss > 0


class LinkSettings(Section):
    delay: Duration = 0
    """One way, up to 5s. With a `profile`, `network.delay` is the client's alone."""
    jitter: Duration = 0
    """Each packet's delay is uniform within this much of `delay`, as with netem."""
    bandwidth: Bandwidth = None
    """IP bytes in each direction, with no burst: `50MB/s` or `100Mbit/s`. k is 1000."""
    loss: Percentage = 0.0
    """Per packet and direction. The client's link loses nothing unless it sets its own."""
    burst: Chance = 0.0
    """The chance that the packet after a lost one is lost too, up to 90%; `loss` is overall."""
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


def _profile(value: object) -> object:
    return fold(value) if fold(value) in PROFILES else value


def _flows(value: object) -> object:
    return 0 if fold(value) == "none" else value


class Network(LinkSettings):
    profile: Annotated[Reference, BeforeValidator(_profile)] = "uniform"
    """Or `internet` (a model; the default for traffic with no `delay`), or a file of paths."""
    queue: DurationOrUnlimited = None
    """From 1ms to 2s: all servers share one bottleneck of `bandwidth`, with this much buffer."""
    cross_traffic: Annotated[int, Field(ge=0, le=MAX_FLOWS), WHOLE, BeforeValidator(_flows)] = 0
    """Bulk TCP flows, up to 64, that compete with the answers for that bottleneck."""
    ip: Annotated[str, one_of("IP version", ["v4", "v6"]), BeforeValidator(_ip_version)] = "v4"
    """On every link."""
    tcp: Tcp = Tcp()
    client: LinkOverride = LinkOverride()
    root: LinkOverride = LinkOverride()
    tld: LinkOverride = LinkOverride()
    sld: LinkOverride = LinkOverride()

    @property
    def is_drawn(self) -> bool:
        """Whether each server address has a path of its own, which only `plan.paths` knows."""
        return self.profile != "uniform"

    @property
    def paths_file(self) -> str | None:
        return None if self.profile in PROFILES else self.profile

    def link(self, peer: Peer) -> Link:
        """As set, so without what a profile draws."""
        values = {key: getattr(self, key) for key in LinkSettings.model_fields}
        values |= {"loss": 0.0} if peer == "client" else {"queue": self.queue}
        own: LinkOverride = getattr(self, role(peer))
        link = Link(**values | {key: getattr(own, key) for key in own.model_fields_set})
        if "delay" in self.drawn_keys(peer):
            return replace(link, delay=0)
        return replace(link, jitter=min(link.jitter, link.delay)) if self.is_drawn else link

    def drawn_keys(self, peer: Peer) -> set[str]:
        """What is left to the profile. A level's own settings replace it, and so does `loss`."""
        if not self.is_drawn or peer == "client":
            return set()
        own: LinkOverride = getattr(self, role(peer))
        drawn = {"delay"} if "loss" in self.model_fields_set else {"delay", "loss"}
        return drawn - own.model_fields_set

    def with_profile_for_traffic(self) -> Self:
        """Equal paths flatter large answers, so they must be asked for, if only by a delay."""
        sections = (self, *(getattr(self, level) for level in LEVELS))
        if any(section.model_fields_set & {"profile", "delay"} for section in sections):
            return self
        return self.model_copy(update={"profile": "internet"})

    def effect(self) -> dict[str, Any]:
        """These settings less what is overridden or unused."""
        links = []
        for peer in PEERS:
            link, drawn = self.link(peer), self.drawn_keys(peer)
            bursty = link.is_bursty or "loss" in drawn
            links.append((link if bursty else replace(link, burst=0.0), drawn))
        return self.model_dump(exclude={*PEERS, *LinkSettings.model_fields}) | {"links": links}

    @model_serializer(mode="wrap")
    def _without_what_is_drawn(self, handler: SerializerFunctionWrapHandler) -> Any:
        """Read again, a default that was written out would replace the drawn value."""
        drawn = {"delay", "loss"} - self.model_fields_set if self.is_drawn else set()
        return {key: value for key, value in handler(self).items() if key not in drawn}

    @model_validator(mode="after")
    def _bottleneck_is_possible(self) -> Self:
        if self.queue is None:
            if self.cross_traffic:
                raise ValueError(
                    "crossTraffic needs a bottleneck to compete for; "
                    "set `bandwidth` and `queue`, like 10Mbit/s and 20ms"
                )
            return self
        if not MIN_QUEUE <= self.queue <= MAX_QUEUE:
            bounds = f"{format_duration(MIN_QUEUE)} to {format_duration(MAX_QUEUE)}"
            raise ValueError(f"queue must be from {bounds}, or unlimited")
        rates = {self.link(level).bandwidth for level in LEVELS}
        if None in rates or len(rates) > 1:
            raise ValueError(
                "queue is the buffer of one bottleneck, so all servers need the same `bandwidth`"
            )
        return self

    @model_validator(mode="after")
    def _links_are_possible(self) -> Self:
        for peer in PEERS:
            link = self.link(peer)
            if link.delay > MAX_DELAY:
                raise ValueError(f"the {peer} link's delay is over {format_duration(MAX_DELAY)}")
            if link.jitter > link.delay and not self.is_drawn:
                raise ValueError(f"the {peer} link's jitter is larger than its delay")
            if link.loss > MAX_LOSS:
                raise ValueError(f"the {peer} link's loss is over {MAX_LOSS:.0%}")
            if link.burst > MAX_BURST:
                raise ValueError(f"the {peer} link's burst is over {MAX_BURST:.0%}")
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
