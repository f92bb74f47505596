"""The signature algorithms, from the table that the Rust programs are built with."""

import re
import tomllib
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from pqdns import native
from pqdns.errors import quoted

UNSIGNED = "none"
#: The two algorithms that a user defines, and their DNSSEC numbers.
MODELLED, PLUGIN = "modelled", "plugin"
OWN_NUMBERS = {MODELLED: 250, PLUGIN: 251}

#: Whether an algorithm or a transport can be deployed: now, once a draft is, or not yet at all.
Maturity = Literal["today", "draft", "research"]

_PROVIDERS = {"openssl": "OpenSSL"}

#: The mark of a cell whose Merkle tree ladders always travel, and what must be said of it.
NO_SIGTAG = "no SigTag"
LADDERS_NOTE = (
    f"{NO_SIGTAG}: every Merkle tree ladder signature travels in full, with its signed ladder, "
    "so none of the savings of condensed signatures show"
)
SIGTAG_NOTE = "sidecars speak SigTag for the resolver and the servers, and CPU times include theirs"
#: The empty EDNS option with which a server answers a SigTag.
SIGTAG_ECHO_BYTES = 4


@dataclass(frozen=True)
class Library:
    """A plug-in's."""

    file: Path
    prefix: str
    secret_key_bytes: int
    thread_safe: bool


@dataclass(frozen=True)
class Algorithm:
    name: str
    number: int
    provider: str
    public_key_bytes: int
    #: A plug-in's signatures may be shorter, and those with a ladder grow with their series.
    signature_bytes: int
    #: NIST's category, as claimed by the designers.
    security_level: int | None = None
    status: str = "defined by the user"
    #: The CPU time that a model spends on a verification.
    verify_ns: int | None = None
    library: Library | None = None
    #: The algorithm that signs its Merkle tree ladders, if it has any.
    ladders_by: str | None = None
    #: `superseded`, `withdrawn` or `eliminated`, if it is.
    retired: str | None = None
    maturity: Maturity = "research"

    def longest_signature(self, series: int) -> int:
        """Of a key that signs so many RRsets. At least half of its signatures are that long."""
        if not self.ladders_by or not series:
            return self.signature_bytes
        siblings, more_rungs = series.bit_length() - 1, series.bit_count() - 1
        return self.signature_bytes + 16 * siblings + 32 * more_rungs

    def condensed_signature(self, series: int) -> int:
        """The longest, without its ladder."""
        if not self.ladders_by:
            return self.signature_bytes
        return 77 + 16 * (max(series, 1).bit_length() - 1)

    @property
    def post_quantum(self) -> bool:
        return self.provider != "openssl"

    @property
    def modelled(self) -> bool:
        return self.provider == "model"

    @property
    def label(self) -> str:
        """What tables and plots call it."""
        return label(self.name)

    @property
    def implementation(self) -> str:
        if self.verify_ns is not None:
            return f"modelled: verifies in {self.verify_ns / 1000:g} us"
        if self.library:
            return f"plug-in: {self.library.file.name}"
        if self.ladders_by:
            return f"pqdns, over {ALGORITHMS[self.ladders_by].implementation}"
        return _PROVIDERS.get(self.provider, self.provider)


_ROWS = tomllib.loads(native.path("algorithms.toml").read_text())
ALGORITHMS = {
    name: Algorithm(
        name,
        row["number"],
        row["provider"],
        row["publicKeyBytes"],
        row["signatureBytes"],
        row.get("securityLevel"),
        row["status"],
        row.get("verifyNs"),
        ladders_by=row.get("laddersBy"),
        retired=row.get("retired"),
        maturity=row.get("maturity", "research"),
    )
    for name, row in _ROWS.items()
}
#: Every name that a scenario may use, with its default number.
NUMBERS = {name: algorithm.number for name, algorithm in ALGORITHMS.items()} | OWN_NUMBERS


def _squeezed(name: str) -> str:
    """As oqs-provider writes liboqs's names: `SPHINCS+-SHA2-128f-simple` is all one word."""
    return re.sub(r"[\s_+-]", "", name.lower()).removeprefix("oqssigalg")


def named(value: object, choices: Collection[str]) -> str:
    """Our name for one of `choices`, given in our spelling, liboqs's or oqs-provider's."""
    if isinstance(value, str) and value in choices:
        return value
    spellings = {_squeezed(name): name for name in choices} | {
        _squeezed(row["scheme"]): name
        for name, row in _ROWS.items()
        if name in choices and row["provider"] == "liboqs"
    }
    if (given := _squeezed(str(value))) in spellings:
        return spellings[given]
    # Other digits are another parameter set, which nobody meant.
    digits = re.findall(r"\d+", given)
    alike = [each for each in spellings if digits in ([], re.findall(r"\d+", each))]
    close = get_close_matches(given[:100], alike, n=1)
    hint = f" (did you mean {spellings[close[0]]}?)" if close else ""
    raise ValueError(
        f"unknown algorithm {quoted(value)}{hint}; valid choices: {', '.join(choices)}"
    )


def has_ladders(name: str) -> bool:
    return name in ALGORITHMS and ALGORITHMS[name].ladders_by is not None


def is_classical(name: str) -> bool:
    return NUMBERS.get(name) in CLASSICAL_NUMBERS


def mixes_kinds(names: Iterable[str]) -> bool:
    """Whether classical and post-quantum algorithms are both among these."""
    return len({NUMBERS[name] in CLASSICAL_NUMBERS for name in names if name in NUMBERS}) == 2


def label(name: str) -> str:
    return f"{name} (modelled)" if name in ALGORITHMS and ALGORITHMS[name].modelled else name


def modelled_note(names: list[str]) -> str:
    """What must be said wherever these modelled algorithms show."""
    *others, last = ("the algorithm `modelled`" if name == MODELLED else name for name in names)
    which = f"{', '.join(others)} and {last}" if others else last
    return f"modelled: only the sizes and a set verification time stand in for {which}"


# IANA's numbers for the classical algorithms that Knot knows; no other scheme may borrow one.
CLASSICAL_NUMBERS = frozenset({1, 2, 3, 5, 6, 7, 8, 10, 12, 13, 14, 15, 16})


def numbering(overrides: dict[str, int]) -> dict[str, int]:
    """Each usable algorithm's DNSSEC number.

    An override displaces the algorithm that has that number by default, so that one number
    never stands for two schemes.
    """
    for name, number in overrides.items():
        if number == NUMBERS[name]:
            continue
        if NUMBERS[name] in CLASSICAL_NUMBERS:
            raise ValueError(f"{name} has IANA's number {NUMBERS[name]} and keeps it")
        if number in CLASSICAL_NUMBERS or not 17 <= number <= 251:
            raise ValueError(f"{name} cannot be number {number}; choose one from 17 to 251")
        if twin := next((n for n in overrides if n != name and overrides[n] == number), None):
            raise ValueError(f"{name} and {twin} cannot both be number {number}")
    taken = set(overrides.values()) - CLASSICAL_NUMBERS
    defaults = {name: number for name, number in NUMBERS.items() if number not in taken}
    return defaults | overrides
