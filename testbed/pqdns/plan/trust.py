"""Whether each zone should come out secure, by which algorithms, and what that protects."""

from collections.abc import Container, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from pqdns.algorithms import is_classical
from pqdns.scenario.zones import LEVELS, Key, Level

if TYPE_CHECKING:
    from pqdns.scenario.settings import Settings

#: What of a zone holds against someone who has every classical private key.
Protection = Literal["none", "keys", "all"]
#: What an adversary replaces in a zone. With `signatures` it only removes post-quantum ones.
Target = Literal["data", "keys", "signatures"]


@dataclass(frozen=True)
class Trust:
    secure: bool
    #: The algorithms that can validate the zone's keys, and its data. Any one of each will do.
    key_algorithms: frozenset[str] = frozenset()
    data_algorithms: frozenset[str] = frozenset()
    #: The classical ones that sign its data, but that the strict policy does not count.
    refused_algorithms: frozenset[str] = frozenset()
    protection: Protection = "none"

    @property
    def bogus(self) -> bool:
        """The parent promises a signature that this resolver cannot find."""
        return self.secure and not (self.key_algorithms and self.data_algorithms)


def chain_of_trust(settings: "Settings") -> dict[Level, Trust]:
    numbers, supported = settings.numbers(), settings.resolver_numbers()
    known = {name for name in settings.used_algorithms() if numbers[name] in supported}
    keysets = {level: settings.keyset(level) for level in LEVELS}
    return trust_in(keysets, known, settings.resolver.policy == "strict")


def trust_in(
    keysets: Mapping[Level, list[Key]], known: Container[str], strict: bool
) -> dict[Level, Trust]:
    """For a resolver that validates the `known` algorithms."""
    chain: dict[Level, Trust] = {}
    secure = ds_holds = True
    for level in LEVELS:
        keys = [key for key in keysets[level] if key.algorithm in known]
        # With no DS of an algorithm that it knows, a resolver treats the zone as unsigned.
        secure = secure and any(key.has_ds for key in keys)
        if not secure:
            chain[level] = Trust(secure)
            continue
        post_quantum = [key for key in keys if not is_classical(key.algorithm)]
        usable = post_quantum if strict and any(key.has_ds for key in post_quantum) else keys
        classical = [key for key in usable if key not in post_quantum]
        chain[level] = Trust(
            secure,
            frozenset(key.algorithm for key in usable if key.has_ds and key.signs_keys),
            frozenset(key.algorithm for key in usable if key.signs_data),
            frozenset(key.algorithm for key in keys if key.signs_data and key not in usable),
            protection_despite(classical) if ds_holds else "none",
        )
        # A child's DS is its parent's data.
        ds_holds = chain[level].protection == "all"
    return chain


def protection_despite(classical: list[Key]) -> Protection:
    """A forger can sign data with any published key, whatever the zone itself uses it for."""
    return "none" if any(key.has_ds for key in classical) else "keys" if classical else "all"


def outside_rfc_4035(keyset: list[Key]) -> bool:
    """Section 2.2 wants every RRset signed with each algorithm among the keys."""
    published = {key.algorithm for key in keyset}
    return not (
        published
        == {key.algorithm for key in keyset if key.signs_keys}
        == {key.algorithm for key in keyset if key.signs_data}
    )
