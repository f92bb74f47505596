"""The hosting model: which provider serves a domain, and from how many addresses.

The figures are fitted to the name servers of the Tranco list's first 10,000 domains in August
2024. docs/replay.md gives the source, and says what is only assumed.

A provider is taken to be the domain in which most of a zone's servers are named. In the data, 10%
of the domains have several providers, and here each has one. Past 10,000 domains the tail goes on
growing as it did, until there are 50,000 addresses. The DNS Institute counted 174,994 for a million
domains in 2020 (http://dnsinstitute.com/research/2020/top-million-202008.html). A parent has glue
for each name server that lies within it, as a registry does. In the data, 36% of the domains have
no name server under their own TLD.
"""

from dataclasses import dataclass
from itertools import accumulate
from random import Random


@dataclass(frozen=True)
class LargeProvider:
    #: Of all domains.
    share: float
    addresses: int
    #: How many of them a domain gets.
    name_servers: int
    #: The names of its servers are spread over this many zones, which take these TLDs in turn.
    zones: int
    tlds: tuple[str, ...]


LARGE = (
    LargeProvider(0.238, 2034, 4, 272, ("com.", "net.", "org.", "uk.")),
    LargeProvider(0.226, 831, 2, 1, ("com.",)),
    LargeProvider(0.063, 291, 6, 1, ("net.",)),
    LargeProvider(0.031, 44, 4, 1, ("net.",)),
    LargeProvider(0.027, 4, 4, 1, ("com.",)),
    LargeProvider(0.019, 28, 4, 1, ("com.",)),
    LargeProvider(0.015, 108, 4, 4, ("com.", "net.", "org.", "info.")),
    LargeProvider(0.011, 166, 4, 4, ("com.", "net.", "org.", "biz.")),
    LargeProvider(0.009, 76, 2, 1, ("com.",)),
    LargeProvider(0.008, 15, 6, 1, ("com.",)),
)
_UP_TO = list(accumulate(provider.share for provider in LARGE))

#: A Pitman-Yor process with these gives the other 3,499 domains their 1,845 providers, of which
#: 1,425 have one domain.
_DISCOUNT, _STRENGTH = 0.72, 150
#: How many name servers a small provider has, in percent of their domains.
_NAME_SERVERS = {2: 36, 3: 21, 4: 24, 5: 7, 6: 6, 7: 1, 8: 5}
#: The small providers whose servers are named in the first domain that they serve.
_SELF_HOSTED = 0.79
#: Where the others' are named, in percent. None is that domain's own TLD.
_TLDS = {"com.": 42, "net.": 21, None: 37}

#: From the root zone of 5 January 2026, where the median TLD has 6.
_TOP_NAME_SERVERS = {".": 13, "com.": 13, "net.": 13}
_TLD_NAME_SERVERS = 6


def top_name_servers(origin: str) -> int:
    """Of the root or a TLD."""
    return _TOP_NAME_SERVERS.get(origin, _TLD_NAME_SERVERS)


@dataclass(frozen=True, slots=True)
class SmallProvider:
    #: All of them serve each of its domains.
    name_servers: int
    self_hosted: bool
    tld: str | None


class Market:
    """Draws each domain's provider. Providers are numbered from 0, the large ones first."""

    def __init__(self, random: Random) -> None:
        self._random = random
        self.small: list[SmallProvider] = []
        #: A small provider's number, once for each of its domains but the first.
        self._repeats: list[int] = []

    def draw(self, may_be_new: bool) -> int:
        chance = self._random.random()
        for number, bound in enumerate(_UP_TO):
            if chance < bound:
                return number
        # A provider with n domains has the weight n - discount, which is these two parts.
        known, repeats = len(self.small), len(self._repeats)
        any_known = known * (1 - _DISCOUNT)
        new = (_STRENGTH + _DISCOUNT * known) * may_be_new
        chance = self._random.random() * (repeats + any_known + new)
        if chance >= repeats + any_known:
            self.small.append(self._new())
            return len(LARGE) + known
        if chance < repeats:
            number = self._repeats[int(chance)]
        else:
            number = len(LARGE) + self._random.randrange(known)
        self._repeats.append(number)
        return number

    def _new(self) -> SmallProvider:
        [count] = self._random.choices(list(_NAME_SERVERS), list(_NAME_SERVERS.values()))
        [tld] = self._random.choices(list(_TLDS), list(_TLDS.values()))
        return SmallProvider(count, self._random.random() < _SELF_HOSTED, tld)
