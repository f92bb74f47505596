"""The `workload` section: what the client asks, and how."""

from typing import Annotated, Any, Self

import dns.exception
import dns.rdatatype
from pydantic import AfterValidator, Field, ModelWrapValidatorHandler, model_validator

from pqdns.errors import unknown
from pqdns.scenario.base import NUMBER, WHOLE, Section, fold, one_of
from pqdns.scenario.inputs import Reference
from pqdns.scenario.units import HOUR, MILLISECOND, SECOND, Duration, between
from pqdns.scenario.zones import LEVELS, Level

MAX_QUERIES = 100_000
MAX_RATE = 1_000_000
#: The most queries that are generated for a ramp unless the scenario asks for more.
_RAMP_QUERIES = 1_000_000
DEFAULT_TRAFFIC = "builtin:zipf"
_PROBE_KEYS = {"queries", "zone", "names", "qtype", "interval"}
_SHARED_KEYS = {"kind", "cache", "timeout", "retries"}
# Signatures and denial records cannot be evicted or asked for as ordinary data.
_NOT_ASKED = {"RRSIG", "NSEC", "NSEC3", "TYPE0"}


def _record_type(text: str) -> str:
    try:
        rdtype = dns.rdatatype.from_text(text.strip())
    except (dns.exception.DNSException, ValueError):
        rdtype = dns.rdatatype.TYPE0
    name = dns.rdatatype.to_text(rdtype)
    if name in _NOT_ASKED or dns.rdatatype.is_metatype(rdtype):
        common = ["A", "AAAA", "CNAME", "DNSKEY", "DS", "MX", "NS", "SOA", "TXT"]
        raise ValueError(unknown("query type", text, common) + ", or another data type")
    return name


Length = Annotated[Duration, between(100 * MILLISECOND, 24 * HOUR)]
Rate = Annotated[float, Field(ge=1, le=MAX_RATE), NUMBER]


class Generated(Section):
    domains: Annotated[int, Field(ge=1, le=2_000_000), WHOLE] = 1000
    """How many domains the `builtin:` traffic draws from; with `builtin:hosts`, hosts."""
    clients: Annotated[int, Field(ge=1, le=100_000), WHOLE] = 100
    """How many clients ask."""
    rate: Rate = 200
    """Queries a second, arriving at random. A ramp takes enough for its fastest step."""
    duration: Length = 10 * SECOND
    """How long the traffic is."""
    exponent: Annotated[float, Field(ge=0, le=4), NUMBER] = 1.0
    """A domain's popularity is its rank to the minus this. 0 makes all alike."""


class Ramp(Section):
    start: Rate = 100
    """Queries a second in the first step."""
    limit: Rate = 100_000
    """No step is faster than this."""
    step: Annotated[Duration, between(100 * MILLISECOND, HOUR)] = 2 * SECOND
    """How long each rate is held."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.limit < self.start:
            raise ValueError("limit is below start")
        return self


class Shotgun(Section):
    program: Reference | None = None
    """The path of DNS Shotgun's `replay.py`, if it is not on PATH. For the local backend."""


class Workload(Section):
    kind: Annotated[str, one_of("workload", ["probe", "replay", "shotgun"])] = "probe"
    """`probe` sends one cache miss at a time. Giving `traffic` makes `replay` the default."""
    queries: Annotated[int, Field(ge=1, le=MAX_QUERIES), WHOLE] = 50
    """The probe's, in each round, up to 100,000."""
    cache: Annotated[str, one_of("cache state", ["primed", "cold"])] = "primed"
    """`primed`: keys, delegations and cookies are known (for traffic, the TLDs'). `cold`: none."""
    zone: Annotated[Level, one_of("zone", LEVELS)] | None = None
    """Whose server the probe asks: by default the SLD's or, when primed, the lowest `file`'s."""
    names: Annotated[str, one_of("names", ["existing", "nxdomain", "nodata", "wildcard"])] = (
        "existing"
    )
    """Which kind of answer the probe's names get."""
    qtype: Annotated[str, AfterValidator(_record_type)] | None = None
    """The type that the probe asks for: by default A, but a TLD or the root its children's DS."""
    timeout: Annotated[Duration, between(MILLISECOND, 60 * SECOND)] = 12 * SECOND
    """The client's wait for each try, from 1ms to 1m. In a ramp, half a step and at least 1s."""
    retries: Annotated[int, Field(ge=0, le=10), WHOLE] = 0
    """How often the client asks again after a timeout, up to 10."""
    interval: Annotated[Duration, between(0, HOUR)] = 0
    """The probe's pause between an answer and the next query, up to 1h."""
    traffic: Reference | None = None
    """An import, `builtin:zipf` (the default), `builtin:random-subdomains` or `builtin:hosts`."""
    speed: Annotated[float, Field(ge=0.001, le=100_000), NUMBER] = 1.0
    """2 sends the traffic in half its time."""
    copies: Annotated[int, Field(ge=1, le=1000), WHOLE] = 1
    """Multiplies the clients, up to 1,000 times: each copy asks the same names, at other times."""
    rate: Rate | None = None
    """Queries a second, up to a million and evenly spaced, in place of the traffic's own timing."""
    duration: Length | None = None
    """Stops sending after this long, up to 1d. With `rate`, the traffic repeats until then."""
    protocol: Annotated[str, one_of("protocol", ["udp", "tcp"])] = "udp"
    """How the traffic's clients reach the resolver."""
    generated: Generated = Generated()
    ramp: Ramp | None = None
    """Finds the highest rate at which 99% of queries are answered. `{}` takes the defaults."""
    shotgun: Shotgun = Shotgun()

    @property
    def replays(self) -> bool:
        return self.kind != "probe"

    def effect(self) -> dict[str, Any]:
        """These settings less those that this kind of workload does not read."""
        if not self.replays:
            return self.model_dump(include=_PROBE_KEYS | _SHARED_KEYS)
        traffic = self.traffic or DEFAULT_TRAFFIC
        unused = _PROBE_KEYS | ({"generated"} if not traffic.startswith("builtin:") else set())
        unused |= {"speed", "copies"} if self.rate or self.ramp else set()
        unused |= {"rate", "duration"} if self.ramp else set()
        unused |= {"shotgun"} if self.kind == "replay" else set()
        return self.model_dump(exclude=unused) | {"traffic": traffic}

    @model_validator(mode="before")
    @classmethod
    def _traffic_is_replayed(cls, given: Any) -> Any:
        if isinstance(given, dict) and any(given.get(k) is not None for k in ("traffic", "ramp")):
            return {"kind": "replay"} | given
        return given

    @model_validator(mode="before")
    @classmethod
    def _only_a_parent_decides_the_type(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("qtype") is not None:
            return given
        return given if fold(given.get("zone")) in ("root", "tld") else given | {"qtype": "A"}

    @model_validator(mode="wrap")
    @classmethod
    def _with_a_ramps_defaults(cls, given: Any, read: ModelWrapValidatorHandler[Self]) -> Self:
        own = read(given)
        defaults: dict[str, Any] = {}
        if own.ramp and own.replays:
            step = own.ramp.step
            # A resolver that has fallen behind would catch up while its clients waited.
            if "timeout" not in own.model_fields_set:
                defaults["timeout"] = min(max(step // 2, SECOND), own.timeout)
            # Traffic that ran out would be sent again, and come from the cache.
            if "rate" not in own.generated.model_fields_set:
                queries = min(1.1 * own.ramp.limit * step / SECOND, _RAMP_QUERIES)
                rate = max(round(queries * SECOND / own.generated.duration), own.generated.rate)
                enough = {"rate": float(min(rate, MAX_RATE))}
                defaults["generated"] = own.generated.model_copy(update=enough)
        return own.model_copy(update=defaults) if defaults else own

    @model_validator(mode="after")
    def _shotgun_can(self) -> Self:
        if self.kind != "shotgun":
            return self
        if self.retries or self.ramp:
            raise ValueError("DNS Shotgun has no `retries` or `ramp`; use kind: replay")
        if self.timeout % SECOND:
            raise ValueError("DNS Shotgun's timeout is a whole number of seconds")
        return self
