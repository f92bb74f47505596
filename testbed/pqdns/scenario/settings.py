"""Everything that one cell is made from. A matrix may vary any of it."""

from typing import Annotated, Any, Literal, Self, cast

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    ModelWrapValidatorHandler,
    model_validator,
)

from pqdns.algorithms import (
    ALGORITHMS,
    MODELLED,
    NUMBERS,
    PLUGIN,
    Algorithm,
    has_ladders,
    numbering,
)
from pqdns.errors import quoted
from pqdns.scenario.base import LISTED, WHOLE, Section, fold, one_of
from pqdns.scenario.costly import Costly
from pqdns.scenario.definitions import Modelled, Plugin, undefined, with_own
from pqdns.scenario.network import Middlebox, Network, Peer, role
from pqdns.scenario.programs import OwnProgram, OwnResolver, custom_by_default
from pqdns.scenario.streams import Streams
from pqdns.scenario.units import SECOND, CacheSize
from pqdns.scenario.workload import Workload
from pqdns.scenario.zones import (
    LEVELS,
    AlgorithmName,
    AlgorithmOrNone,
    Key,
    Level,
    Zones,
    keyset_of,
)
from pqdns.software import DEFAULT, RESOLVERS, SERVERS
from pqdns.software.drivers import CUSTOM, KeptConnections, Product, ResolverDriver, ServerDriver
from pqdns.transports import TRANSPORTS, RetriedBy

MAX_WINDOW = 1024
ADVERSARIES = ("none", "forge-classical", "strip-post-quantum")


def _window(value: object) -> object:
    text = fold(value)
    if text == "unlimited":
        return text
    if not (text.isdecimal() and len(text) < 6 and 1 <= int(text) <= MAX_WINDOW):
        raise ValueError(f"{quoted(value)} is not `unlimited` or a number from 1 to {MAX_WINDOW}")
    return int(text)


def _usable_numbers(overrides: dict[str, int]) -> dict[str, int]:
    numbering(overrides)
    return overrides


class Sidecar(Section):
    side: Annotated[str, one_of("side", ["both", "resolver", "servers"])] = "both"
    """Where ARRF, QBF, TurboDNS, DoT or DoQ is deployed."""
    window: Annotated[int | Literal["unlimited"], BeforeValidator(_window)] = "unlimited"
    """Fragment requests in flight, with `arrf` or `qbf`, up to 1,024."""
    guard: bool = True
    """Sidecars use DNS cookies, and send an unproved source at most three times its bytes."""


class Mtl(Section):
    sigtag: bool = True
    """The resolver names the Merkle tree ladders that it holds, and signatures leave those out."""


class Resolver(Section):
    software: Annotated[str, one_of("resolver", [*RESOLVERS, CUSTOM])] = DEFAULT
    """What resolves and validates. By default `custom`, if that section is given."""
    custom: OwnResolver | None = None
    """Your own resolver. Local only."""
    cache_size: CacheSize = "ample"
    """`ample` never fills. Or the product's own `default`, or a size like `100MB`."""
    algorithms: Annotated[
        list[AlgorithmName] | None,
        LISTED,
        BeforeValidator(lambda value: None if fold(value) == "all" else value),
    ] = None
    """What the resolver can validate; by default, all. Other zones resolve as insecure."""
    policy: Annotated[str, one_of("policy", ["any", "strict"])] = "any"
    """Any valid signature will do. `strict`: a post-quantum DS demands post-quantum signatures."""

    _custom = model_validator(mode="before")(custom_by_default)

    @property
    def own(self) -> OwnResolver | None:
        """The user's own resolver, if that is the one that runs."""
        return self.custom if self.software == CUSTOM else None

    @model_validator(mode="after")
    def _custom_is_described(self) -> Self:
        if self.software == CUSTOM and not self.custom:
            raise ValueError("the software `custom` needs a `custom` section that describes it")
        return self


class Settings(Section):
    algorithm: AlgorithmOrNone = "ml-dsa-44"
    """For every zone; `none` leaves it unsigned."""
    transport: Annotated[str, one_of("transport", TRANSPORTS)] = "native"
    """How a large answer travels."""
    max_udp_size: Annotated[int, Field(ge=256, le=65535), WHOLE] = 1232
    """The largest DNS message over UDP: from 512, or from 256 with ARRF. `udp` has no limit."""
    algorithm_numbers: Annotated[
        dict[AlgorithmName, Annotated[int, WHOLE]], AfterValidator(_usable_numbers)
    ] = Field(default={})
    """DNSSEC numbers for post-quantum algorithms, like `{falcon-512: 17}`."""
    modelled: Modelled | None = None
    """Defines the algorithm `modelled`, which has only sizes and a verification time."""
    plugin: Plugin | None = None
    """Defines the algorithm `plugin`, from a library with NIST's `crypto_sign`. Local only."""
    sidecar: Sidecar = Sidecar()
    streams: Streams = Streams()
    mtl: Mtl = Mtl()
    zones: Zones = Zones()
    resolver: Resolver = Resolver()
    network: Network = Network()
    middlebox: Middlebox = Middlebox()
    adversary: Annotated[str, one_of("adversary", ADVERSARIES)] = "none"
    """On the path: `forge-classical`, with the classical test keys, or `strip-post-quantum`."""
    workload: Workload = Workload()
    costly: Costly | None = None
    """After the workload, asks for test zones that are costly to validate."""
    seed: Annotated[int, Field(ge=0, lt=2**53), WHOLE] = 1
    """Decides the keys, the paths, the loss, the jitter and the order of cells."""
    capture: bool = False
    """Keeps a pcap of each round."""

    def keyset(self, level: Level) -> list[Key]:
        zone = self.zones.at(level)
        return zone.keyset or keyset_of(
            zone.algorithm or self.algorithm, zone.keys, zone.ksk, zone.zsk
        )

    def resolver_driver(self) -> type[ResolverDriver]:
        own = self.resolver.own
        return own.driver() if own else RESOLVERS[self.resolver.software]

    def server_driver(self, server: Peer) -> type[ServerDriver]:
        level = cast(Level, role(server))
        own = self.zones.custom_at(level)
        return own.driver() if own else SERVERS[self.zones.software_at(level)]

    def own_programs(self) -> dict[tuple[str, ...], OwnProgram]:
        """Its `custom` sections, by their keys. Whoever runs the scenario runs their code."""
        sections = {("resolver",): self.resolver.custom, ("zones",): self.zones.custom}
        levels = {("zones", level): self.zones.at(level).custom for level in LEVELS}
        return {(*at, CUSTOM): own for at, own in (*sections.items(), *levels.items()) if own}

    def products(self) -> list[Product]:
        servers = (self.server_driver(level).product for level in LEVELS)
        return [*servers, self.resolver_driver().product]

    def uses_sigtag(self) -> bool:
        return self.mtl.sigtag and any(map(has_ladders, self.used_algorithms()))

    def resolver_sidecar(self) -> str | None:
        """Its transport, if the resolver has one."""
        transport, sigtag = TRANSPORTS[self.transport], self.uses_sigtag()
        by_itself = not sigtag and self.streams.suit_resolver(transport, self.resolver_driver())
        if transport.is_beside_resolver(self.sidecar.side) and not by_itself:
            return self.transport
        return "native" if sigtag else None

    def stream(self) -> str | None:
        """What the resolver's queries start on, if not on datagrams."""
        transport = TRANSPORTS[self.transport]
        return transport.stream if transport.is_beside_resolver(self.sidecar.side) else None

    def kept_connections(self) -> KeptConnections:
        own = self.resolver_driver().keeps_connections
        return self.streams.kept(TRANSPORTS[self.transport], own)

    def retried_by(self) -> RetriedBy:
        """The resolver repeats an unanswered datagram, and its sidecar all that it cannot see."""
        transport = TRANSPORTS[self.transport]
        follows_up = transport.stream or transport.protocol not in (None, "plain")
        beside = self.resolver_sidecar() == transport.name
        return "sidecar" if follows_up and beside else "resolver"

    def has_resolver_sidecar(self) -> bool:
        return self.resolver_sidecar() is not None

    def giving_up(self) -> int:
        """A failure this late is by the resolver's limit: it gives up a little before that."""
        return int(0.8 * self.resolver_driver().limit_seconds * SECOND)

    def inputs(self) -> dict[tuple[str, ...], str]:
        """The zone files, the paths and the traffic that it names, by their keys."""
        named = {("zones", level, "file"): self.zones.at(level).file for level in LEVELS}
        traffic = {("workload", "traffic"): self.workload.traffic} if self.workload.replays else {}
        paths = {("network", "profile"): self.network.paths_file}
        found = (*named.items(), *paths.items(), *traffic.items())
        return {key: value for key, value in found if value}

    def unasked_parent(self) -> Level | None:
        """The user's lowest zone, if a probe that asked the SLD would never reach its server."""
        workload, own = self.workload, [lv for lv in LEVELS if self.zones.at(lv).file]
        if workload.replays or workload.cache == "cold" or workload.zone or "sld" in own:
            return None
        return own[-1] if own else None

    def used_algorithms(self) -> list[str]:
        return list(dict.fromkeys(key.algorithm for lv in LEVELS for key in self.keyset(lv)))

    def algorithms(self) -> dict[str, Algorithm]:
        """The table, and those of the user's own that a zone is signed with."""
        used = self.used_algorithms()
        own = {MODELLED: self.modelled, PLUGIN: self.plugin}
        return with_own(*(section for name, section in own.items() if name in used))

    def numbers(self) -> dict[str, int]:
        return numbering(self.algorithm_numbers)

    def resolver_numbers(self) -> dict[int, str]:
        """What the resolver validates. RSA of any size is one number, so one brings the other."""
        numbers, names = self.numbers(), self.resolver.algorithms
        known = self.algorithms()
        listed = known if names is None else names
        return {numbers[name]: name for name in listed if name in numbers and name in known}

    def effect(self) -> dict[str, Any]:
        """These settings less what is overridden or unused: equal for cells that are the same."""
        transport, share = TRANSPORTS[self.transport], self.zones.signed_share
        restated = {"algorithm", "ksk", "zsk", "keys", "keyset", "denial", "software", "custom"}
        zones: dict[str, Any] = dict.fromkeys(LEVELS, restated)
        if not self.workload.replays:
            zones |= dict.fromkeys(("servers", "tld_servers", "signed_share"), True)
        zones["adoption"] = zones["software"] = zones["custom"] = True
        as_shipped = transport.needs_kept_connection and self.resolver_driver().keeps_connections
        unused: dict[str, Any] = {
            "algorithm": True,
            "modelled": True,
            "plugin": True,
            "zones": zones,
            "resolver": {"custom"},
            "workload": True,
            "network": True,
            "sidecar": True,
            "streams": True,
            "middlebox": True,
            "max_udp_size": True,
        }
        return self.model_dump(exclude=unused) | {
            "transport": "native" if as_shipped else self.transport,
            "software": [self.zones.software_at(level) for level in LEVELS],
            "custom": [self.resolver.own, *map(self.zones.custom_at, LEVELS)],
            "workload": self.workload.effect(),
            "adoption": self.workload.replays and 0 < (share or 0) < 1 and self.zones.adoption,
            "costly": self.costly and self.costly.effect(),
            "mtl": self.uses_sigtag(),
            "side": transport.deployable and self.sidecar.side,
            "window": transport.windowed and self.sidecar.side == "both" and self.sidecar.window,
            "guard": transport.resolver_sidecar and not transport.stream and self.sidecar.guard,
            "streams": self.streams.effect(transport),
            "middlebox": self.middlebox.drop and self.middlebox,
            "maxUdpSize": not transport.any_size and self.max_udp_size,
            "own": [row for name, row in self.algorithms().items() if name not in ALGORITHMS],
            "keysets": [self.keyset(level) for level in LEVELS],
            "denials": [self.keyset(level) and self.zones.at(level).denial for level in LEVELS],
            "network": self.network.effect(),
        }

    @model_validator(mode="wrap")
    @classmethod
    def _probe_asks_own_zone(cls, given: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        """If a generated zone below it has settings too, either could be meant."""
        own = read(given)
        if (level := own.unasked_parent()) is None or not isinstance(given, dict):
            return own
        below = LEVELS[LEVELS.index(level) + 1 :]
        if any(given.get(part, {}).get(lv) for part in ("zones", "network") for lv in below):
            return own
        return read(given | {"workload": given.get("workload", {}) | {"zone": level}})

    @model_validator(mode="wrap")
    @classmethod
    def _traffic_meets_the_internet(cls, given: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        own = read(given)
        if not own.workload.replays:
            return own
        return own.model_copy(update={"network": own.network.with_profile_for_traffic()})

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        least = TRANSPORTS[self.transport].min_udp_size
        if self.max_udp_size < least:
            raise ValueError(f"maxUdpSize must be at least {least} with {self.transport}")
        for level in LEVELS:
            if [key.role for key in self.keyset(level)] in (["ksk"], ["zsk"]):
                raise ValueError(f"zones.{level} has no algorithm, so it needs both ksk and zsk")
        if self.costly and (self.adversary != "none" or self.zones.changing()):
            raise ValueError("`costly` goes with neither an adversary nor zones that change")
        if self.costly and not self.keyset("sld"):
            raise ValueError("`costly` zones are signed as the SLD is, so that needs an algorithm")
        numbers = self.numbers()
        for name in self.used_algorithms():
            if name not in self.algorithms():
                raise ValueError(undefined(name))
            if name not in numbers:
                raise ValueError(
                    f"algorithmNumbers gives {name}'s number, {NUMBERS[name]}, "
                    f"to another algorithm; give {name} a new one too"
                )
        return self
