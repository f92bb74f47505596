"""The `zones` section: the three zones and their keys."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Literal, Self

import dns.exception
import dns.name
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from pqdns.algorithms import NUMBERS, UNSIGNED, Algorithm
from pqdns.errors import quoted
from pqdns.scenario.base import WHOLE, Section, fold, one_of
from pqdns.scenario.inputs import Reference
from pqdns.scenario.programs import OwnServer, custom_by_default
from pqdns.scenario.units import Frequency, Percentage, Ttl
from pqdns.software import DEFAULT, SERVERS
from pqdns.software.drivers import CUSTOM

Level = Literal["root", "tld", "sld"]
LEVELS: tuple[Level, ...] = ("root", "tld", "sld")

AlgorithmName = Annotated[str, one_of("algorithm", NUMBERS)]
AlgorithmOrNone = Annotated[str, one_of("algorithm", [*NUMBERS, UNSIGNED])]
ServerSoftware = Annotated[str, one_of("server", [*SERVERS, CUSTOM])]

KEY_LAYOUTS = {"split": ("ksk", "zsk"), "combined": ("csk",)}
OPT_OUT = "nsec3-opt-out"
DENIALS = ("nsec", "nsec3", OPT_OUT)
MAX_SERVERS, MAX_TLD_SERVERS = 50_000, 1000
#: Up to this many servers of a level are each a node.
MAX_NODES = 64
MAX_NAME_SERVERS = 13


def _servers(value: object) -> object:
    text = fold(value)
    if text == "auto":
        return text
    if not (text.isdecimal() and len(text) < 7 and 1 <= int(text) <= MAX_SERVERS):
        raise ValueError(f"{quoted(value)} is not `auto` or a number from 1 to {MAX_SERVERS:,}")
    return int(text)


def absolute_name(text: str) -> str:
    """A domain name in lower case with its final dot."""
    if text.strip() in ("", "@") or any(c.isspace() for c in text.strip()):
        raise ValueError(f"{quoted(text)} is not a domain name")
    try:
        return dns.name.from_text(text.strip()).canonicalize().to_text()
    except dns.exception.DNSException as error:
        raise ValueError(f"{quoted(text)} is not a domain name: {error}") from None


class Key(Section):
    algorithm: AlgorithmName
    """This key's algorithm."""
    role: Annotated[str, one_of("role", ["ksk", "zsk", "csk"])] = "csk"
    """A KSK signs the keys, a ZSK everything else, a CSK both."""
    signs: bool = True
    """False publishes the key without using it."""
    ds: bool | None = None
    """Whether the parent lists it. By default it does for a KSK or CSK."""

    @property
    def has_ds(self) -> bool:
        return self.role != "zsk" if self.ds is None else self.ds

    @property
    def signs_keys(self) -> bool:
        return self.signs and self.role != "zsk"

    @property
    def signs_data(self) -> bool:
        return self.signs and self.role != "ksk"


def keyset_of(
    algorithm: str, layout: str, ksk: str | None = None, zsk: str | None = None
) -> list[Key]:
    own = {"ksk": ksk, "zsk": zsk}
    names = {role: own.get(role) or algorithm for role in KEY_LAYOUTS[layout]}
    return [Key(algorithm=name, role=role) for role, name in names.items() if name != UNSIGNED]


def oversize_keys(origin: str, keyset: Iterable[Key], known: Mapping[str, Algorithm]) -> str | None:
    """Why no server could give these keys, if so. It may not truncate the RRset: it just fails."""
    sizes = ((known[key.algorithm], key.signs_keys) for key in keyset)
    total = sum(own.public_key_bytes + signs * own.signature_bytes for own, signs in sizes)
    return f"the answer to {origin} DNSKEY is over 65,535 bytes" if total > 65_535 else None


class Zone(Section):
    algorithm: AlgorithmOrNone | None = None
    """In place of the top-level `algorithm`."""
    ksk: AlgorithmName | None = None
    """In place of `algorithm` for the KSK, which signs only the keys."""
    zsk: AlgorithmName | None = None
    """In place of `algorithm` for the ZSK, which signs everything else."""
    keys: Annotated[str, one_of("key layout", KEY_LAYOUTS)] = "split"
    """A KSK and a ZSK, or one key for both."""
    denial: Annotated[str, one_of("denial", DENIALS)] | None = None
    """By default a signed `file`'s, or else NSEC. NSEC3 has no salt or extra iterations."""
    ttl: Ttl | None = None
    """Of every record. By default 1h in a generated zone, while a `file` keeps its own."""
    changes: Frequency = None
    """RRsets of this level that change and are signed again, like `5/s` or `30/m`, to 1000/s."""
    keyset: Annotated[list[Key], Field(min_length=1, max_length=8)] | None = None
    """Up to 8 keys in place of `algorithm` and `keys`, for rollovers and double signing."""
    stands_for: Annotated[int, Field(ge=1, le=10**9), WHOLE] | None = None
    """Traffic's zones of this level get the denials and ladders of a zone of this many RRsets."""
    file: Reference | None = None
    """Your own zone, signed or not: a path relative to the scenario file, or `builtin:NAME`."""
    origin: Annotated[str, AfterValidator(absolute_name)] | None = None
    """The zone's name. By default it comes from the file, or from the zones around it."""
    software: ServerSoftware | None = None
    """In place of `zones.software`, for every server of this level."""
    name_servers: Annotated[int, Field(ge=1, le=MAX_NAME_SERVERS), WHOLE] | None = None
    """Up to 13 for each zone, each with its own address. By default 1, or the hosting model's."""
    custom: OwnServer | None = None
    """In place of `zones.custom`."""

    _custom = model_validator(mode="before")(custom_by_default)

    @model_validator(mode="before")
    @classmethod
    def _only_a_file_has_its_own_denial(cls, given: Any) -> Any:
        if isinstance(given, dict) and given.get("file") is None and given.get("denial") is None:
            return given | {"denial": "nsec"}
        return given

    @model_validator(mode="after")
    def _keyset_can_validate(self) -> Self:
        if (self.ksk or self.zsk) and (self.keyset or self.keys == "combined"):
            raise ValueError("`ksk` and `zsk` go with neither a `keyset` nor `keys: combined`")
        if self.keyset is None:
            return self
        if not any(key.signs_keys for key in self.keyset):
            raise ValueError("the keyset needs a KSK or CSK that signs")
        if not any(key.signs_data for key in self.keyset):
            raise ValueError("the keyset needs a ZSK or CSK that signs")
        listed = [key for key in self.keyset if key.has_ds]
        if listed and not any(key.signs_keys for key in listed):
            raise ValueError("no key with a DS signs the keys, so the zone would be bogus")
        return self


class Zones(Section):
    software: ServerSoftware = DEFAULT
    """What serves the zones. By default `custom`, if that section is given."""
    custom: OwnServer | None = None
    """Your own server. Local only."""
    answers: Annotated[str, one_of("answers", ["minimal", "full"])] = "minimal"
    """`minimal` answers hold one RRSIG. `full` adds the zone's NS and glue: three RRSIGs."""
    servers: Annotated[int | Literal["auto"], BeforeValidator(_servers)] = "auto"
    """The traffic's domains follow a hosting model, or share this many equal servers, to 50,000."""
    tld_servers: Annotated[int, Field(ge=1, le=MAX_TLD_SERVERS), WHOLE] | None = None
    """Equal servers for its TLDs, to 1,000. By default 2, but with `auto` each has its own."""
    signed_share: Percentage | None = None
    """The traffic's domains that are signed. By default all, but a TLD `file`'s need a DS in it."""
    adoption: Annotated[str, one_of("adoption", ["uniform", "popular-first"])] = "uniform"
    """Which domains those are."""
    root: Zone = Zone()
    tld: Zone = Zone()
    sld: Zone = Zone()

    _custom = model_validator(mode="before")(custom_by_default)

    @model_validator(mode="before")
    @classmethod
    def _only_a_tld_file_decides_the_share(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("signedShare") is not None:
            return given
        tld = given.get("tld")
        has_file = isinstance(tld, dict) and tld.get("file") is not None
        return given if has_file else given | {"signedShare": "100%"}

    @model_validator(mode="after")
    def _has_servers_enough(self) -> Self:
        for key, count, level in [
            ("servers", self.servers, "sld"),
            ("tldServers", self.tld_servers, "tld"),
        ]:
            needed = getattr(self, level).name_servers or 1
            if isinstance(count, int) and count < needed:
                raise ValueError(f"{level}.nameServers is {needed}, but {key} is only {count}")
        return self

    def at(self, level: Level) -> Zone:
        return {"root": self.root, "tld": self.tld, "sld": self.sld}[level]

    def changing(self) -> dict[Level, float]:
        """The changes a second, of the levels that have any."""
        return {level: rate for level in LEVELS if (rate := self.at(level).changes)}

    def software_at(self, level: Level) -> str:
        return self.at(level).software or self.software

    def custom_at(self, level: Level) -> OwnServer | None:
        """The user's own server, if that serves this level."""
        return self.at(level).custom or self.custom if self.software_at(level) == CUSTOM else None

    @model_validator(mode="after")
    def _custom_is_described(self) -> Self:
        if any(self.software_at(lv) == CUSTOM and not self.custom_at(lv) for lv in LEVELS):
            raise ValueError("the software `custom` needs a `custom` section that describes it")
        return self
