"""All that pqdns knows of a resolver or a server: what it can do, and how it is run."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple, Self

from pqdns import system
from pqdns.host import Host, Program


@dataclass(frozen=True)
class Product:
    title: str
    #: Also names it in logs, samples, metrics and the manifest.
    program: str
    #: Debian's.
    package: str
    #: How the versions that pqdns was tested with begin.
    tested: tuple[str, ...]
    version_flag: str = "--version"

    def path(self) -> str:
        return system.program(self.program, self.package)

    def version_line(self) -> str | None:
        """None if it is not installed."""
        found = system.find(self.program)
        return found and system.version_of(found, self.version_flag)


def version_in(line: str | None) -> str | None:
    found = re.search(r"\d+(\.\d+)+", line or "")
    return found[0] if found else None


@dataclass
class Driver(ABC):
    """A product's running program. What it can do is declared on the class."""

    product: ClassVar[Product]

    host: Host
    program: Program

    @abstractmethod
    async def statistics(self) -> dict[str, float]: ...


class Retries(NamedTuple):
    """When a query to a server is sent again."""

    #: The timeout for a new server.
    first_timeout_ms: int
    #: The least that it later allows above the usual round trip.
    margin_ms: int


@dataclass(frozen=True)
class ResolverSetup:
    address: str
    #: Whether it also listens on 127.0.0.1.
    loopback: bool
    ipv6: bool
    max_udp_size: int
    #: The data of the root's DS records.
    anchors: list[str]
    root_servers: list[str]
    root_address: str
    #: The addresses of name servers whose own zones the cell lacks.
    foreign_servers: dict[str, str]
    #: What it validates, by number, and as JSON those that the user defined.
    algorithms: Mapping[int, str]
    definitions: str
    #: Then it asks over TCP and waits, so that the sidecar alone decides when to ask again.
    sidecar: bool
    #: Room for all that will be asked.
    cache_megabytes: int
    #: Whether `start_counting` will be called.
    counters: bool


#: The columns of `runs.tables.TIMELINE` that a resolver counts.
COUNTED = (
    *("timeNs", "requests", "cacheHits", "finished", "upstreamQueries", "responses"),
    *("signedResponses", "signatures", "validations", "validationNs"),
)


class Counted(NamedTuple):
    #: Rows of `COUNTED`, since the resolver started. A column that it does not count is null.
    samples: list[list[int | None]]
    #: How often the cache was full.
    cache_overflows: int

    def grown(self, column: str) -> int:
        """Of a column that every resolver counts."""
        first, last = (self.samples[at][COUNTED.index(column)] for at in (0, -1))
        assert first is not None and last is not None
        return last - first


class ResolverDriver(Driver):
    #: It gives up on a look-up after this long.
    limit_seconds: ClassVar[int]
    retries: ClassVar[Retries]
    #: The largest answer that it will take over UDP.
    max_udp_size: ClassVar[int]
    #: Whether a connection to a server outlasts its answer.
    keeps_connections: ClassVar[bool]
    #: Algorithm numbers that it has another use for.
    reserved_numbers: ClassVar[frozenset[int]] = frozenset()
    #: Transports whose truncated responses it takes for malformed, if no sidecar reads them for it.
    unreadable: ClassVar[frozenset[str]] = frozenset()

    @classmethod
    @abstractmethod
    async def start(cls, host: Host, setup: ResolverSetup) -> Self:
        """Returns once it answers. It asks no server anything until a client asks it."""

    @abstractmethod
    async def evict(self, rrsets: Iterable[tuple[str, int]]) -> None:
        """Removes these names and types from the cache, and nothing else at those names."""

    @abstractmethod
    async def reset(self) -> None:
        """Forgets its cache, its connections and its round-trip estimates."""

    @abstractmethod
    async def is_resolving(self) -> bool: ...

    @abstractmethod
    async def start_counting(self) -> None: ...

    @abstractmethod
    async def stop_counting(self) -> Counted: ...

    @abstractmethod
    async def statistics(self) -> dict[str, float]:
        """Totals: `answers`, `cached`, queries to servers over `udp` and `tcp`, and `timeouts`.

        If it times its answers, `within SECONDS` for each bound up to `+Inf`, in rising order.
        If the driver reaches it over TCP, `controlConnections`.
        """


@dataclass(frozen=True)
class ServerSetup:
    address: str
    port: int
    #: Of the zone in the scratch file `zone`, if there is one.
    origin: str | None
    #: More origins, and the folder that has the nth one's zone as `n.zone`.
    many: tuple[list[str], Path] | None
    max_udp_size: int
    #: Whether an answer also has the zone's NS records and their addresses.
    full: bool = False


class ServerDriver(Driver):
    #: It sends no larger datagram, so past this it needs the sidecar whatever the transport.
    max_udp_size: ClassVar[int]

    @classmethod
    @abstractmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        """Returns once it serves every zone, and fails if it cannot serve one."""

    @abstractmethod
    async def statistics(self) -> dict[str, float]:
        """Totals: requests over `udp` and `tcp`, `truncated`, and `responseBytes` if it knows."""
