"""What the search measured: all that a ranking is worked out from."""

from typing import Literal, Self

from pydantic import Field, FiniteFloat

from pqdns.algorithms import Maturity
from pqdns.plan.trust import Protection
from pqdns.runs.records import Record, Status

#: The views of the same look-ups. Each resolver's name is one too.
EVERYONE, FIRST_VISITS, LATER_VISITS = "everyone", "first-visits", "later-visits"

#: One algorithm for all keys, a KSK of its own, or Merkle tree ladders.
Mode = Literal["whole", "split", "ladders"]


class Estimate(Record):
    """With its 95% interval."""

    value: FiniteFloat
    low: FiniteFloat
    high: FiniteFloat

    @classmethod
    def exact(cls, value: float) -> Self:
        return cls(value=value, low=value, high=value)


class Felt(Record):
    """Each look-up is set against the same one under today's algorithm."""

    lookups: int
    added_median_ms: float
    added_p95_ms: Estimate
    #: Beyond today's, with no firewall in the way.
    failed_percent: Estimate
    #: The options whose `added_p95_ms` is lower, on the same paths, by more than chance.
    slower_than: list[str] = Field(default_factory=list)


class ServerLoad(Record):
    """Extrapolated from the replays to the operator's query rate, over all their servers."""

    mbit_per_second: float
    connections_per_second: float
    #: An upper estimate, from nearly idle servers. Its low end allows for that.
    cores: Estimate


class Candidate(Record):
    id: str
    algorithm: str
    label: str
    mode: Mode
    transport: str
    deployable: Maturity
    #: What others must do before it works.
    needs: list[str]
    #: Once the zones above are post-quantum too.
    protection: Protection
    #: Why it is never recommended, if so.
    barred: str | None = None
    #: The whole zone on one core, at this machine's rate.
    signing_seconds: FiniteFloat | None
    #: Of the signed zone file, and of a server that has loaded it.
    zone_mb: FiniteFloat
    memory_mb: float | None
    #: Why it has no figures from replays, if it has none.
    unmeasured: str | None = None
    #: By view.
    felt: dict[str, Felt] = Field(default_factory=dict)
    #: Beyond today's, at a resolver whose firewall drops TCP, IP fragments and port 853.
    firewalled_failed_percent: FiniteFloat | None = None
    load: ServerLoad | None = None
    #: Each as `RUN/CELL`.
    cells: list[str] = Field(default_factory=list)


class Replayed(Record):
    """One cell of an ordinary run."""

    #: `RUN/CELL`.
    id: str
    option: str
    resolver: str
    #: Which draw of paths it had. 0 is the firewalled resolver's.
    draw: int
    #: The cell's own, but `invalid` too if the machine was too busy to time it.
    status: Status
    reason: str | None
    #: For each look-up, how long its programs were kept from a core.
    cpu_wait_ms: float | None = None
    lookups: int
    failed: int
    p95_ms: float | None
    #: Of the exchanges with the zone's servers.
    truncated_share: float | None


class Search(Record):
    #: The id of the option that is in use.
    today: str
    candidates: list[Candidate]
    cells: list[Replayed] = Field(default_factory=list)
    #: The name of each, by its key.
    resolvers: dict[str, str] = Field(default_factory=dict)
    queries_per_second: float
    rate_assumed: bool = False
    #: In words: what was taken from the inputs, and what was assumed for want of them.
    assumptions: list[str] = Field(default_factory=list)
    warnings: list[str] = Field(default_factory=list)
    seed: int
    budget_seconds: float
    seconds: float = 0
