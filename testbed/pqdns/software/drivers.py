"""All that pqdns knows of a resolver or a server: what it can do, and how it is run."""

import asyncio
import re
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple, Self

from pqdns import files, native, system
from pqdns.errors import Failure
from pqdns.host import Host, Program
from pqdns.software.build import Recipe
from pqdns.software.config import Templates, render_own

#: What a scenario calls the user's own program.
CUSTOM = "custom"
_SAMPLE_SECONDS = 0.5


@dataclass(frozen=True)
class Product:
    title: str
    #: Also names it in logs, samples and metrics.
    program: str
    #: Debian's.
    package: str
    #: How the versions that pqdns was tested with begin.
    tested: tuple[str, ...]
    #: None if there is no telling how to ask without starting it.
    version_flag: str | None = "--version"
    #: If pqdns builds it, and does not take Debian's program.
    recipe: Recipe | None = None
    #: The user's own file, in place of either.
    own: str | None = None
    #: The first major release that its driver cannot run.
    too_new: int | None = None

    @property
    def key(self) -> str:
        """Names it in a run's manifest."""
        return f"{CUSTOM} {self.own}" if self.own else self.program

    def find(self) -> str | None:
        if self.own or not self.recipe:
            return system.find(self.own or self.program)
        return str(built) if (built := self.recipe.built()).exists() else None

    def path(self) -> str:
        if found := self.find():
            return found
        if self.own:
            raise Failure(f"{self.own} is not a program that can be run")
        if self.recipe:
            return str(self.recipe.ensure(lambda _: lambda _done, _total: None))
        return system.program(self.program, self.package)

    def require_drivable(self) -> None:
        version = version_in(self.version_line()) if self.too_new else None
        if version and self.too_new and int(version.partition(".")[0]) >= self.too_new:
            wanted = " or ".join(start.rstrip(".") for start in self.tested)
            raise Failure(f"pqdns cannot drive {self.title} {version}; install {wanted}")

    def version_line(self) -> str | None:
        """None if it is not installed. A patch seldom changes the version, so there is a digest."""
        if not (found := self.find()):
            return None
        env = {"LD_LIBRARY_PATH": str(native.path(native.SHIM).parent)}
        line = system.version_of(found, self.version_flag, env) if self.version_flag else None
        return f"{line or ''} (SHA-256 {files.digest(Path(found))})".strip() if self.own else line


def version_in(line: str | None) -> str | None:
    found = re.search(r"\d+(\.\d+)+", line or "")
    return found[0] if found else None


@dataclass
class Driver(ABC):
    """A product's running program. What it can do is declared on the class."""

    product: ClassVar[Product]
    #: The streams of `transports.toml` that it speaks with no sidecar, beyond a server's TCP.
    own_streams: ClassVar[frozenset[str]] = frozenset()
    #: The user's template, whose lines follow the driver's own.
    own_config: ClassVar[Path | None] = None

    host: Host
    program: Program

    @classmethod
    def configure(cls, templates: Templates, host: Host, name: str, **values: Any) -> str:
        """Writes its main configuration file, which is kept with the round."""
        templates.write(host.folder, name, **values)
        if cls.own_config:
            with (host.folder / name).open("a") as file:
                file.write(f"\n{render_own(cls.own_config, values)}\n")
        return name

    @abstractmethod
    async def statistics(self) -> dict[str, float]: ...


class Retries(NamedTuple):
    """When a query to a server is sent again. Its sidecar asks for fragments by the same rules."""

    #: The timeout for a new server.
    first_timeout_ms: int
    #: The least that it later allows above the usual round trip.
    margin_ms: int
    min_timeout_ms: int = 0
    max_timeout_ms: int = 10_000
    #: Timeouts in a row before each further one doubles the timeout.
    steady_timeouts: int = 0
    #: Timeouts in a row after which it turns to TCP. Here and below, None is never.
    tcp_after: int | None = None
    #: A server whose timeout exceeds this is asked over TCP.
    max_udp_timeout_ms: int | None = None
    #: How long a TCP handshake may take before it returns to UDP.
    connect_timeout_ms: int | None = None


class KeptConnections(NamedTuple):
    """Those to servers that outlast their answers."""

    idle_ms: int
    most: int


@dataclass(frozen=True)
class ResolverSetup:
    address: str
    #: Whether it also listens on 127.0.0.1.
    loopback: bool
    ipv6: bool
    max_udp_size: int
    #: The data of the root's DS records.
    anchors: list[str]
    #: The signed root zone. On Kubernetes the resolver's copy is empty.
    root_zone: Path
    #: The address of each of the root's name servers.
    root_servers: dict[str, str]
    #: The addresses of name servers whose own zones the cell lacks.
    foreign_servers: dict[str, str]
    #: What it validates, by number, and as JSON those that the user defined.
    algorithms: Mapping[int, str]
    definitions: str
    #: Bytes, the product's own `default`, or `ample` for one that never fills.
    cache_size: int | Literal["ample", "default"]
    #: Room for all that will be asked, for a resolver that takes its whole cache as it starts.
    ample_megabytes: int
    #: Whether a sidecar speaks SigTag for it.
    sigtag: bool
    #: Whether `start_counting` will be called.
    counters: bool
    #: Whether pqdns's library enforces the strict policy.
    strict: bool
    #: Whether it sends no datagram to a server.
    tcp_only: bool
    #: The answers that its sidecar has begun to fetch when it sends the resolver to TCP. None
    #: too if no zone has a second server that the resolver could turn to.
    fetched_ahead: Literal["all", "keys"] | None

    def write_zones(self, folder: Path) -> None:
        """The root's `hints`, and the nth foreign name server as a zone of its own, `n.zone`."""
        kind = "AAAA" if self.ipv6 else "A"
        hints = (f". 86400 NS {n}\n{n} 86400 {kind} {a}\n" for n, a in self.root_servers.items())
        (folder / "hints").write_text("".join(hints))
        for number, (name, address) in enumerate(self.foreign_servers.items()):
            records = [f"SOA {name} {name} 1 86400 86400 86400 86400", f"NS {name}"]
            lines = (f"{name} 86400 IN {record}\n" for record in [*records, f"{kind} {address}"])
            (folder / f"{number}.zone").write_text("".join(lines))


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

    def grown(self, column: str) -> int | None:
        first, last = (self.samples[at][COUNTED.index(column)] for at in (0, -1))
        return None if first is None or last is None else last - first


class Cache(NamedTuple):
    """What a resolver says of its cache. None is what it cannot say."""

    bytes: int | None = None
    #: Entries dropped for lack of room, since it started.
    evictions: int | None = None


class ResolverDriver(Driver):
    #: It gives up on a look-up after this long.
    limit_seconds: ClassVar[int]
    retries: ClassVar[Retries]
    #: The largest answer that it will take over UDP.
    max_udp_size: ClassVar[int]
    keeps_connections: ClassVar[KeptConnections | None]
    #: Algorithm numbers that it has another use for.
    reserved_numbers: ClassVar[frozenset[int]] = frozenset()
    #: Transports whose truncated responses it takes for malformed, if no sidecar reads them for it.
    unreadable: ClassVar[frozenset[str]] = frozenset()
    #: The most RRsets that it follows for one answer: CNAMEs, and what they lead to.
    longest_chain: ClassVar[int]
    #: Whether the size of its cache can be given in bytes.
    cache_in_bytes: ClassVar[bool] = True
    #: Whether it skips the signature over a zone's keys if the parent lists every one of them.
    trusts_listed_keys: ClassVar[bool] = False
    #: Whether a zone that is bogus throughout can fail even with checking disabled.
    fails_unchecked: ClassVar[bool] = False
    #: Whether pqdns's library is preloaded. One that pqdns builds is linked to it instead.
    preloaded: ClassVar[bool] = False

    @classmethod
    def validates_nsec3(cls, iterations: int, salt_bytes: int) -> bool:
        """Past its limit it takes a zone's denials for insecure."""
        return iterations <= 150

    @classmethod
    def why_never_cold(cls) -> str | None:
        """If `reset` cannot precede each measured query."""
        return None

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
    async def close_connections(self) -> None:
        """Those to servers. It keeps its cache."""

    @abstractmethod
    async def is_resolving(self) -> bool: ...

    async def finish(self) -> None:
        """Waits until no look-up is under way."""
        if not await self.becomes_idle(3 * self.limit_seconds):
            raise Failure(f"{self.program.name} is still resolving, long past its own limit")

    async def becomes_idle(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while await self.is_resolving():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)
        return True

    @abstractmethod
    async def cache(self) -> Cache: ...

    @abstractmethod
    async def start_counting(self) -> None: ...

    @abstractmethod
    async def stop_counting(self) -> Counted: ...

    @abstractmethod
    async def statistics(self) -> dict[str, float]:
        """Totals, of those that it has: `answers` and `cached`, queries to servers over `udp` and
        `tcp`, and `timeouts`.

        If the driver reaches it over TCP, `controlConnections`.
        """


@dataclass
class SampledResolver(ResolverDriver):
    """One whose counters pqdns reads from outside, twice a second."""

    _samples: list[list[int | None]] = field(default_factory=list, init=False)
    _sampler: asyncio.Task[None] | None = field(default=None, init=False)
    _overflows: int = field(default=0, init=False)

    @abstractmethod
    async def counts(self) -> dict[str, int]:
        """Those of `COUNTED` that it has, and a total of `cacheOverflows`."""

    async def _sample(self) -> int:
        counts = await self.counts() | {"timeNs": time.time_ns()}
        self._samples.append([counts.get(column) for column in COUNTED])
        return counts.get("cacheOverflows", 0)

    async def start_counting(self) -> None:
        async def repeat() -> None:
            # A round that fails ends the program without stopping this, and reports the cause.
            with suppress(Failure):
                await asyncio.sleep(_SAMPLE_SECONDS)
                while self.program.process.returncode is None:
                    await self._sample()
                    await asyncio.sleep(_SAMPLE_SECONDS)

        self._samples = []
        self._overflows = await self._sample()
        self._sampler = asyncio.create_task(repeat())

    async def stop_counting(self) -> Counted:
        assert self._sampler
        overflows = await self._sample() - self._overflows
        self._sampler.cancel()
        return Counted(self._samples, overflows)


def retried_over_tcp(requests: int, over_tcp: int) -> int:
    """A client that is sent a truncated answer asks again over TCP. That is no new query, and no
    hit. A workload's clients either all begin with UDP, or all use TCP alone."""
    return min(over_tcp, requests - over_tcp)


class Secondary(NamedTuple):
    """The zones that a server transfers, in place of reading their files, and their primary."""

    origins: frozenset[str] = frozenset()
    address: str = ""
    port: int = 0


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
    #: Whether it answers a DNS cookie with its own, if it does not by default.
    cookies: bool = False
    secondary: Secondary = field(default_factory=Secondary)
    #: Further origins, and the scratch file of each.
    costly: dict[str, str] = field(default_factory=dict)
    #: How long it keeps a client's idle connection, if not as shipped.
    idle_seconds: int | None = None
    #: The scratch file with its certificate and key, if it is to speak TLS itself.
    certificate: str | None = None

    def zone_files(self, host: Host) -> dict[str, str]:
        """Each origin's file, from the scratch folder."""
        own = ({self.origin: "zone"} if self.origin else {}) | self.costly
        if self.many is None:
            return own
        if not (host.scratch / "traffic").is_symlink():
            host.link("traffic", self.many[1])
        return own | {origin: f"traffic/{n}.zone" for n, origin in enumerate(self.many[0])}


class ServerDriver(Driver):
    #: It sends no larger datagram, so past this it needs the sidecar whatever the transport.
    max_udp_size: ClassVar[int]
    #: Whether, listening on `0.0.0.0` or `::`, it replies from the address that was asked.
    any_address: ClassVar[bool] = False
    gives_full_answers: ClassVar[bool] = True
    #: If it fails a question whose answer has more RRsets: CNAMEs, and what they lead to.
    longest_chain: ClassVar[int | None] = None
    #: If it cannot follow a changing zone as a `Secondary`, by NOTIFY and incremental transfers.
    why_no_changes: ClassVar[str | None] = "pqdns cannot tell it to load a changed zone"
    #: Whether new processes take over at each change, so that their use cannot be added up.
    forks_for_changes: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        """Returns once it serves every zone, and fails if it cannot serve one."""

    @abstractmethod
    async def statistics(self) -> dict[str, float]:
        """Totals, of those that it has: requests over `udp` and `tcp`, `truncated`, and
        `responseBytes`."""
