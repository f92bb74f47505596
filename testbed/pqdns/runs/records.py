"""The JSON files of a run folder. A change that older files do not fit needs a new version."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from pqdns.transports import TRANSPORTS, RetriedBy

FORMAT_VERSION = 1

State = Literal["queued", "running", "done", "failed", "cancelled"]
Status = Literal["ok", "insecure", "unsupported", "invalid", "error"]
#: A cell has the last of these that any of its rounds has.
BY_SEVERITY: tuple[Status, ...] = ("ok", "insecure", "unsupported", "invalid", "error")


class Record(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel,
        validate_by_name=True,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )


class Check(Record):
    name: str
    passed: bool
    detail: str


class LinkFigures(Record):
    """One node's link. `out` is from the resolver, `in` towards it."""

    delay_ms: float | None = None
    jitter_ms: float | None = None
    bytes_per_second_out: float | None = None
    bytes_per_second_in: float | None = None
    loss_out: float | None = None
    loss_in: float | None = None


class Validations(Record):
    good: int
    failed: int
    nanoseconds: int


class SizedAnswer(Record):
    """One step down the chain of trust, as its server gives it over TCP."""

    level: str
    kind: Literal["keys", "referral", "answer"]
    name: str
    qtype: str
    bytes: int


class Usage(Record):
    cpu_ns: int
    peak_resident_bytes: int


class CacheUse(Record):
    """The resolver's own account of its cache. Null is what it cannot say."""

    #: After the last query.
    bytes: int | None = None
    #: Entries that it dropped for lack of room during the queries.
    evictions: int | None = None


class Spent(Record):
    """What the measured queries took. The programs' use is by node."""

    products: dict[str, Usage]
    sidecars: dict[str, Usage]
    cache: CacheUse


class Unproved(Record):
    """The IP bytes that servers exchanged with the resolver before it had proved its address."""

    received: int = 0
    sent: int = 0
    #: The highest ratio of the two in any one exchange or handshake.
    worst: float = 0


class Wire(Record):
    """What the packets between the resolver and the servers show."""

    #: The nodes that were asked.
    nodes: list[str]
    connections_opened: int
    peak_connections: int
    #: Over the time of the queries.
    mean_connections: float
    unproved: Unproved


def enough_answered(answered: int, queries: int) -> bool:
    return 100 * answered >= 99 * queries


class RampStep(Record):
    rate: float
    queries: int
    answered: int
    cache_hit_ratio: float | None
    #: Why the step says nothing about the resolver: the testbed itself did not keep up.
    spoilt: str | None = None

    @property
    def passed(self) -> bool:
        return self.spoilt is None and enough_answered(self.answered, self.queries)


class Period(Record):
    """DNS Shotgun's counts for about a second."""

    start_ns: int
    end_ns: int
    queries: int
    answered: int


class ResolverTotals(Record):
    """Counted at the resolver and on its links to the servers, whichever engine asked."""

    #: Null for a resolver that has no counters.
    finished: int | None
    cache_hits: int | None
    upstream_bytes: int
    upstream_packets: int
    exchanges: int
    tcp_exchanges: int
    tcp_connections: int
    #: Exchanges over a connection that was already open. Release 0.1.0 stored neither of these.
    kept_exchanges: int | None = None
    servers_contacted: int | None = None
    #: Of the time, the resolver was ready but had no core.
    wait_share: float | None


class Replay(Record):
    """A round of replayed traffic. Of a ramp, all but `steps` is about its highest good step."""

    engine: Literal["replay", "shotgun"]
    start_ns: int
    #: From the first query to the last.
    seconds: float
    queries: int
    answered: int
    nxdomain: int
    #: Whether the traffic ran out and began again, so that the cache had seen it all.
    repeated: bool
    resolver: ResolverTotals
    periods: list[Period] = Field(default_factory=list)
    steps: list[RampStep] = Field(default_factory=list)


class Fallbacks(Record):
    exchanges: int
    #: Those that left the cell's transport for an ordinary TCP connection.
    fell_back: int

    @classmethod
    def of(cls, transport: str, exchanges: int, over_tcp: int) -> Self:
        """Where the servers need no sidecar, ordinary TCP is the transport itself."""
        own_way = transport in TRANSPORTS and not TRANSPORTS[transport].server_sidecar
        return cls(exchanges=exchanges, fell_back=0 if own_way else over_tcp)

    @classmethod
    def of_sidecar(cls, transport: str, counters: dict[str, int]) -> Self:
        return cls.of(transport, counters.get("exchanges", 0), counters.get("tcpFallbacks", 0))


class FailedBy(Record):
    """Failed queries by cause. Either of the last two makes a round invalid."""

    #: Its loss, middlebox, links or timeout, or a question that its zones cannot answer.
    scenario: int = 0
    #: The resolver, a server or a sidecar had more than it could take.
    overload: int = 0
    testbed: int = 0
    unexplained: int = 0


Cause = Literal["scenario", "overload", "testbed", "unexplained"]


class Failures(Record):
    """The failed queries that have one reason."""

    cause: Cause
    reason: str
    count: int


class Changed(Record):
    """The changes to one level's zones during a round."""

    seconds: float
    count: int
    #: Each node of a zone has a signer, so this and the sums below may count a change many times.
    signed: int
    cpu_ns: int
    transfer_bytes: int
    #: Of those, the Merkle tree ladders that condensed signatures would leave out.
    ladder_bytes: int
    #: Transfers that were not incremental.
    whole_zones: int
    longest_delay_ns: int
    unserved: int


class TriedAttack(Record):
    """One of the adversary's, against a cold resolver."""

    level: str
    target: Literal["data", "keys", "signatures"]
    accepted: bool
    ad: bool


class Bystanders(Record):
    """Other clients' queries for a cached name. The times are of those that were answered."""

    queries: int
    failed: int
    p50_ms: float | None
    p99_ms: float | None


class CostlyQueries(Record):
    """Each figure is for one query that had the resolver to itself, but for the last two."""

    #: How many got each RCODE, or error.
    outcomes: dict[str, int]
    #: Of the resolver and its sidecar.
    cpu_ms: float
    upstream_bytes: float
    #: Null without pqdns's library.
    verifications: float | None
    #: Null if the machine was so busy that their times would be its own.
    before: Bystanders | None
    meanwhile: Bystanders | None


class Trial(Record):
    """One round of one cell: `trial.json`, written last, so that its tables are whole."""

    cell: str
    round: int
    #: Of the loss and the jitter.
    seed: int
    #: How many cells were measured on its machine at the same time, this one included.
    side_by_side: int
    #: The cluster's machine that the operator put it on.
    machine: str | None = None
    #: What impaired the links on Kubernetes. The local backend has only its own emulator.
    impairment: Literal["builtin", "chaos-mesh"] | None = None
    #: On Kubernetes: the machine of each node's pod, and the `network.mtu` that was in force.
    machines: dict[str, str] | None = None
    mtu: int | None = None
    #: In what the cluster made it differ from a local round, and why.
    notes: list[str] = Field(default_factory=list)
    status: Status = "ok"
    reason: str | None = None
    #: From nothing to every node listening.
    ready_seconds: float | None = None
    checks: list[Check] = Field(default_factory=list)
    measured_links: dict[str, LinkFigures] = Field(default_factory=dict)
    #: The whole answer to the workload's first question, as the server gives it over TCP.
    answer_bytes: int | None = None
    chain: list[SizedAnswer] = Field(default_factory=list)
    #: For each secure zone, the algorithms by which the resolver verified its keys and its data.
    verified: dict[str, list[str]] = Field(default_factory=dict)
    attacks: list[TriedAttack] = Field(default_factory=list)
    #: Of the measured queries. Null without an adversary.
    forged_accepted: int | None = None
    #: Set where the links are too short to tell round trips apart, from queries of its own.
    round_trips: float | None = None
    #: These cover the measured queries alone. The first is null without pqdns's library.
    validations: dict[str, Validations] | None = Field(default_factory=dict)
    cpu_wait_ms: float | None = None
    #: By node: the sum of its programs.
    usage: dict[str, Usage] = Field(default_factory=dict)
    #: Runs stored before pqdns measured costs have neither of these.
    spent: Spent | None = None
    wire: Wire | None = None
    #: Primed queries that fetched keys or delegations all the same, as when a TTL ran out.
    unprimed: int = 0
    sidecars: dict[str, dict[str, int]] = Field(default_factory=dict)
    network: dict[str, Any] = Field(default_factory=dict)
    #: By node: the datagrams and connections that found a queue of its programs full.
    drops: dict[str, int] = Field(default_factory=dict)
    #: These two are null if the round ended before its queries.
    failed_by: FailedBy | None = None
    fallbacks: Fallbacks | None = None
    #: `failed_by` in more detail. Release 0.1.0 did not store it.
    failures: list[Failures] = Field(default_factory=list)
    replay: Replay | None = None
    costly: CostlyQueries | None = None
    #: By level.
    changes: dict[str, Changed] = Field(default_factory=dict)
    #: The CRC-32 of each table's file. Parquet has none, and would give a wrong bit as a number.
    checksums: dict[str, int] = Field(default_factory=dict)

    @property
    def refuses_adversary(self) -> bool:
        return bool(self.attacks) and not any(attack.accepted for attack in self.attacks)


class ZoneFacts(Record):
    origin: str
    secure: bool
    outside_rfc_4035: bool
    keys: list[dict[str, Any]]
    #: The user's zone, unsigned, within the run folder.
    input: str | None
    #: In words, where it was taken from the user's file and is not plain NSEC.
    file_denial: str | None = None


class TrafficFacts(Record):
    source: str
    digest: str
    #: Its folder within the run, unless it is generated.
    input: str | None
    queries: int
    tlds: int
    domains: int
    signed_domains: int
    #: For names that the user's root or TLD does not delegate, and not seen to be absent.
    undelegated_queries: int | None = None


class Figures(Record):
    mean_ms: float | None = None
    bytes_per_query: float | None = None
    round_trips: float | None = None


class PublishedFigures(Figures):
    source: str
    note: str | None = None


class CellEntry(Record):
    id: Annotated[str, Field(pattern=r"^[a-z0-9-]+$")]
    #: Each axis with this cell's value, as written.
    settings: dict[str, Any]
    #: Every setting, defaults included.
    resolved: dict[str, Any]
    algorithm_numbers: dict[str, int]
    #: Those of its algorithms that are models.
    modelled: list[str] = Field(default_factory=list)
    #: Of the library behind the algorithm `plugin`.
    plugin_sha256: str | None = None
    zones: dict[str, ZoneFacts]
    #: Whether the workload's answers should have AD.
    secure: bool
    #: Of each node's own address.
    configured_links: dict[str, LinkFigures]
    #: The user's file of measured paths, within the run folder.
    paths_input: str | None = None
    #: By round. Filled in when the run ends; each round's own file has them from the start.
    measured_links: dict[int, dict[str, LinkFigures]] = Field(default_factory=dict)
    #: Release 0.1.0 did not store it.
    retried_by: RetriedBy | None = None
    published: PublishedFigures | None = None
    traffic: TrafficFacts | None = None


class Environment(Record):
    software: dict[str, str | None]
    kernel: str
    cpu: str | None
    cores: int


class Shipped(Record):
    """Marks a run that comes with pqdns. Of its packets, only a few queries' are kept."""

    commit: str
    #: Its day, machine and commit, in words.
    origin: str


class Manifest(Record):
    format_version: int = FORMAT_VERSION
    id: str
    name: str
    description: str
    state: State
    reason: str | None = None
    created: datetime
    finished: datetime | None = None
    backend: str
    rounds: Annotated[int, Field(ge=1, le=100)]
    #: As it was given, after `--set`.
    scenario: dict[str, Any]
    environment: Environment
    shipped: Shipped | None = None
    cells: list[CellEntry]
