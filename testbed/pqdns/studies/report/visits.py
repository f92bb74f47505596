"""The look-ups that the zone's users make, as traffic that one resolver can replay.

A zone is asked by many resolvers, near and far, each with its own cache. A cell has one resolver.
So the cell gets many copies of the zone, each on its own path, and each copy stands for one
resolver's visit. A copy gives the same kinds of answer as the zone, under invented names.
"""

import random
import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from statistics import NormalDist
from string import ascii_lowercase
from typing import Any, Self

import dns.message
import dns.rcode
import dns.rrset
from dns.rdatatype import CNAME, RRSIG

from pqdns.plan import paths, paths_file
from pqdns.plan.questions import Question
from pqdns.plan.zones import generated, names
from pqdns.plan.zones.outline import Outline
from pqdns.scenario.inputs import paths_file as find_paths
from pqdns.scenario.units import MILLISECOND
from pqdns.scenario.workload import Workload
from pqdns.scenario.zones import Level
from pqdns.studies.report.options import Options
from pqdns.studies.sizes import questions
from pqdns.studies.sizes.survey import Survey
from pqdns.studies.sizes.traffic import Asked
from pqdns.traffic import importing
from pqdns.traffic.inputs import traffic_of

#: Slowly enough for several cells to share a core and seldom meet.
LOOKUPS, LOOKUPS_A_SECOND = 192, 16
#: One for each copy, and over the number at which each would be a node.
_ADDRESSES = 96
_MODEL_PATHS = 1000
#: A transport applies to the zones above and below too, and must cost no round trips there.
_NEAR = {"delay": "0ms", "loss": "0%"}
_ASSUMED_RATE = 1000
#: Of a record in an answer, less its data.
_RECORD_BYTES = 12


def is_parent(zone: Outline) -> bool:
    """Whether it is mostly delegations, like a TLD."""
    own = sum(owner.authoritative for owner in zone.owners.values())
    return names.parent(zone.origin) == names.ROOT or len(questions.delegations(zone)) > own


@dataclass(frozen=True)
class Visits:
    seen: Survey
    parent: bool
    anycast: bool
    #: In the order of the replay: every copy's first look-up, then every copy's second, and so on.
    asked: list[Question]
    #: Of real look-ups, those by a resolver that has nothing of the zone's.
    first_share: float
    #: Queries a second, if the user or a capture gives them.
    known_rate: float | None
    assumptions: list[str]
    #: Round trips in milliseconds, each with its loss.
    paths: list[tuple[float, float]]
    seed: int

    @classmethod
    def of(cls, options: Options, seen: Survey) -> Self:
        zone, chance = seen.zone, random.Random(options.seed)
        parent = is_parent(zone)
        anycast = parent if options.anycast is None else options.anycast
        mix, first_share, rate, said = _demand(options, seen, parent)
        copies = _copies(parent)
        asked = [q for _ in range(LOOKUPS // copies) for q in _sample(seen, mix, copies, chance)]
        found, about_paths = _paths(options, anycast)
        said.append(about_paths)
        return cls(seen, parent, anycast, asked, first_share, rate, said, found, options.seed)

    @property
    def queries_per_second(self) -> float:
        return self.known_rate or _ASSUMED_RATE

    @property
    def copies(self) -> int:
        return _copies(self.parent)

    @property
    def first_visits_ms(self) -> int:
        """When the last of them has been sent."""
        return 1000 * self.copies // LOOKUPS_A_SECOND - 1

    @property
    def level(self) -> Level:
        return "tld" if self.parent else "sld"

    def settings(self, folder: Path) -> dict[str, Any]:
        """All of a scenario but its keys, resolver and paths. The traffic goes into `folder`."""
        (capture := folder / "visits.pcap").write_bytes(_capture(self._replies()))
        importing.import_file(capture, folder / "traffic", importing.Options())
        seen = self.seen
        zones: dict[str, Any] = {"servers": _ADDRESSES, "tldServers": 1}
        if self.parent:
            signed = [self._is_signed(q) for q in self.asked if not self._is_absent(q)] or [True]
            share = f"{100 * sum(signed) / len(signed):.2f}%"
            zones = {"servers": 1, "tldServers": _ADDRESSES, "signedShare": share}
        zones[self.level] = {"denial": seen.denial.name, "standsFor": seen.signed_rrsets}
        return {
            "seed": self.seed,
            "zones": zones,
            "network": {"root": _NEAR, "sld" if self.parent else "tld": _NEAR},
            "workload": {"traffic": str(folder / "traffic"), "cache": "cold", "timeout": "5s"},
        }

    def draw_paths(self, file: Path) -> str:
        """Each address takes the row at a place of its own, so a new order is a new draw."""
        rows = random.Random(f"{self.seed} {file.name}").sample(self.paths, len(self.paths))
        lines = (f"{round_trip:.3f},{loss:.6f}\n" for round_trip, loss in rows)
        file.write_text("rtt_ms,loss_fraction\n" + "".join(lines))
        return str(file)

    def _is_absent(self, question: Question) -> bool:
        return self.seen.anatomies[question].rcode == "NXDOMAIN"

    def _is_signed(self, question: Question) -> bool:
        """A parent's own data has one signature, as a referral with a DS has."""
        cut = self.seen.zone.cut_above(question.name)
        return cut is None or "DS" in self.seen.zone.owners[cut].types

    def _origin(self, copy: int) -> str:
        """As long as the zone's, since each signature repeats it."""
        above = names.ROOT if self.parent else generated.DEFAULT_TLD
        room = len(self.seen.zone.origin) - len(names.under("x", above)) + 1
        return names.under(f"z{copy:02}".ljust(min(room, 63), "x"), above)

    def _replies(self) -> Iterator[dns.message.Message]:
        chance = random.Random(self.seed)
        for number, question in enumerate(self.asked):
            copy = number % self.copies
            name = names.under("".join(chance.choices(ascii_lowercase, k=8)), self._origin(copy))
            reply = dns.message.make_response(dns.message.make_query(name, "TXT", id=number))
            # A TLD in which no name exists would get no zone.
            needed = number < self.copies and all(
                map(self._is_absent, self.asked[copy :: self.copies])
            )
            if self._is_absent(question) and not (self.parent and needed):
                reply.set_rcode(dns.rcode.NXDOMAIN)
            elif self.parent:
                reply.answer = [_text(name, 0)]
            else:
                reply.answer = list(self._answer(question, name))
            yield reply

    def _answer(self, question: Question, name: str) -> Iterator[dns.rrset.RRset]:
        """As many signed RRsets as the real one, and as much data."""
        real = dns.message.from_wire(self.seen.replies[question], continue_on_error=True)
        rrsets = [rrset for rrset in real.answer if rrset.rdtype != RRSIG]
        signed = self.seen.anatomies[question].required.data_rrsets
        # A wildcard's proof, or a referral's, is like that of a name without the type.
        denied = signed > max(len(rrsets), 1)
        aliases = sum(rrset.rdtype == CNAME for rrset in (rrsets if denied else rrsets[:-1]))
        chain = [name, *(f"a{hop}{name}" for hop in range(aliases))]
        for alias, target in pairwise(chain):
            yield dns.rrset.from_text(alias, generated.TTL, "IN", "CNAME", target)
        if not denied:
            records = rrsets[-1] if rrsets else ()
            size = sum(_RECORD_BYTES + len(record.to_digestable()) for record in records)
            yield _text(chain[-1], size - _RECORD_BYTES)


def _copies(parent: bool) -> int:
    """A parent's copies cost more to sign, and its resolvers come back more often."""
    return 48 if parent else 96


def _text(name: str, size: int) -> dns.rrset.RRset:
    whole, rest = divmod(max(size - 1, 0), 256)
    strings = " ".join(f'"{"x" * length}"' for length in [255] * whole + [rest])
    return dns.rrset.from_text(name, generated.TTL, "IN", "TXT", strings)


def _capture(replies: Iterator[dns.message.Message]) -> bytes:
    """A pcap of raw IPv4, with each reply after its query."""
    parts = [struct.pack("<IHHiIII", 0xA1B2C3D4, 2, 4, 0, 0, 65_535, 101)]
    client, server = (bytes([192, 0, 2, 1]), 4096), (bytes([192, 0, 2, 2]), 53)
    for number, reply in enumerate(replies):
        query = dns.message.make_query(reply.question[0].name, "TXT", use_edns=0, id=reply.id)
        time = divmod(number * 10**6 // LOOKUPS_A_SECOND, 10**6)
        for message, source, target in ((query, client, server), (reply, server, client)):
            data = message.to_wire(max_size=65_000)
            udp = struct.pack("!4H", source[1], target[1], 8 + len(data), 0) + data
            ip = struct.pack("!BxHH2xBB2x", 0x45, 20 + len(udp), number, 64, 17)
            packet = ip + source[0] + target[0] + udp
            parts.append(struct.pack("<4I", *time, len(packet), len(packet)) + packet)
    return b"".join(parts)


def _sample(
    seen: Survey, mix: dict[Question, float], count: int, chance: random.Random
) -> list[Question]:
    """At even steps through the answers by size, so that each kind gets its share to within one."""

    def kind(question: Question) -> tuple[int, str, int]:
        anatomy = seen.anatomies[question]
        return anatomy.required.data_rrsets, anatomy.rcode, anatomy.required.plain

    step, chosen = sum(mix.values()) / count, list[Question]()
    passed = chance.random() * step
    for question in sorted(mix, key=kind):
        passed += mix[question]
        chosen += [question] * (min(int(passed / step), count) - len(chosen))
    return chance.sample(chosen, count)


def _demand(
    options: Options, seen: Survey, parent: bool
) -> tuple[dict[Question, float], float, float | None, list[str]]:
    """What is asked, the share of first visits, the query rate, and where each came from."""
    first_share, rate = 0.01 if parent else 0.25, options.rate
    about_first = about_rate = "assumed"
    mix: dict[Question, float] = {}
    if options.traffic and options.zone:
        asked = Asked.of(options.traffic, seen.zone.origin)
        summary = traffic_of(Workload(traffic=options.traffic), 1, Path()).summary
        counts = asked.population.questions
        mix = {q: n for q, n in counts.items() if not seen.anatomies[q].whole.dnskey_fields}
        lookups = sum(mix.values())
        if mix and (for_keys := counts.total() - lookups):
            first_share, about_first = for_keys / lookups, "your traffic's queries for the keys"
        elif summary.timing == "captured" and not summary.clients_modelled:
            first_share, about_first = summary.clients / summary.queries, "your traffic's clients"
        if not rate and summary.timing == "captured":
            rate = asked.coverage.queries_per_second
            about_rate = "your traffic's mean" if rate else about_rate
    about_mix = "The kinds of answer are in the proportions of your traffic."
    if not mix:
        mix, about_mix = _assumed_mix(seen, parent)
    shown, first_share = rate or _ASSUMED_RATE, min(first_share, 1)
    said = [
        about_mix,
        f"{first_share:.1%} of look-ups are a resolver's first visit, with none of your keys "
        f"cached ({about_first}).",
        f"Your servers get {shown:,.{0 if shown >= 10 else 2}f} queries a second "
        f"({'as you gave it' if options.rate else about_rate}).",
    ]
    return mix, first_share, rate, said


def _assumed_mix(seen: Survey, parent: bool) -> tuple[dict[Question, float], str]:
    zone = seen.zone
    own = (q for q in questions.of_zone(zone).questions if q.type not in ("DNSKEY", "DS"))
    existing = [q for q in own if not parent or zone.cut_above(q.name)] or [seen.typical["SOA"]]
    shapes = questions.candidates(zone)
    shares = {"NXDOMAIN": 0.2} if parent else {"NXDOMAIN": 0.1, "NODATA": 0.1}
    mix: dict[Question, float] = defaultdict(float)
    for group, share in [(existing, 0.8), *((shapes[s], share) for s, share in shares.items())]:
        for question in group:
            mix[question] += share / len(group)
    if parent:
        return mix, "Assumed traffic: 80% referrals, to any delegation alike, and 20% NXDOMAIN."
    return mix, "Assumed traffic: 80% for any record alike, 10% NODATA and 10% NXDOMAIN."


def _paths(options: Options, anycast: bool) -> tuple[list[tuple[float, float]], str]:
    if options.profile and options.profile != "internet":
        rows = paths_file.read(find_paths(options.profile, Path()), options.profile)
        found = [(row.round_trip / MILLISECOND, row.loss) for row in rows]
        # With few rows, many addresses would share a place in every draw.
        found *= -(-_MODEL_PATHS // len(found))
        return found, f"Resolvers' round trips and losses are drawn from your {len(rows):,} paths."
    trip, loss = (
        (paths.ANYCAST_ROUND_TRIP_MS, paths.ANYCAST_LOSS)
        if anycast
        else (paths.ROUND_TRIP_MS, paths.LOSS)
    )
    steps = [NormalDist().inv_cdf((n + 0.5) / _MODEL_PATHS) for n in range(_MODEL_PATHS)]
    losses = random.Random(1).sample(steps, len(steps))
    said = (
        f"Modelled paths, for servers that are {'' if anycast else 'not '}anycast: half of the "
        f"resolvers are within {trip.median:g} ms, and nine in ten within {trip.p90:g} ms."
    )
    return [(trip.at(z), loss.at(other)) for z, other in zip(steps, losses, strict=True)], said
