"""One pass over the whole zone, signed with a fast algorithm, and asked every question."""

import asyncio
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from pqdns.algorithms import ALGORITHMS
from pqdns.plan.questions import Question
from pqdns.plan.zones.cache import ZoneCache, validity
from pqdns.plan.zones.outline import Outline
from pqdns.plan.zones.signed import Denial
from pqdns.plan.zones.signer import OnProgress
from pqdns.studies.signing import Signing
from pqdns.studies.sizes import server
from pqdns.studies.sizes.anatomy import Anatomy
from pqdns.studies.sizes.excerpt import excerpt
from pqdns.studies.sizes.questions import Population
from pqdns.studies.sizes.results import LIMITS, SAFE_UDP, Shares

FAST = ALGORITHMS["ecdsa-p256"]


@dataclass(frozen=True)
class Survey:
    zone: Outline
    denial: Denial
    #: The whole zone, signed with `FAST`.
    file: Path
    signed_rrsets: int
    #: The length of an RRSIG's line in that file, on average.
    rrsig_text: float
    replies: dict[Question, bytes]
    anatomies: dict[Question, Anatomy]
    #: For each shape, the question whose answer has the median size.
    typical: dict[str, Question]

    def worst(self, signing: Signing) -> Question:
        """The question whose answer is hardest to fit, other than one for the keys."""
        questions = {a.required: q for q, a in self.anatomies.items() if not a.whole.dnskey_fields}
        return questions[max(questions, key=lambda makeup: makeup.size(signing))]

    def excerpt(self, questions: Iterable[Question]) -> str:
        """An unsigned zone that answers these as the whole one does."""
        return excerpt(self.zone, self.denial, (self.replies[q] for q in questions))

    async def signed(self, cache: ZoneCache, excerpt: Path, signing: Signing) -> Path:
        """A signature with a ladder depends on how many RRsets the whole zone has."""
        whole = self.signed_rrsets if signing.has_ladders else 0
        return await signed(
            cache, excerpt, self.zone.origin, self.denial, signing, excerpt_of=whole
        )

    def tally(self, population: Population) -> Counter[Anatomy]:
        tally: Counter[Anatomy] = Counter()
        for question, count in population.questions.items():
            tally[self.anatomies[question]] += count
        return tally


def shares(tally: Counter[Anatomy], signing: Signing) -> Shares:
    total = tally.total()
    required = {anatomy: anatomy.required.size(signing, cookie=True) for anatomy in tally}
    whole = [(a.whole.size(signing, cookie=True), count) for a, count in tally.items()]
    over = {
        limit: sum(n for a, n in tally.items() if required[a] > limit) / total for limit in LIMITS
    }
    everyday = (n for a, n in tally.items() if required[a] > SAFE_UDP and not a.whole.dnskey_fields)
    return Shares(
        over=over,
        leaves_udp=over[SAFE_UDP],
        leaves_udp_apart_from_keys=sum(everyday) / total,
        mean_bytes=sum(size * n for size, n in whole) / total,
        largest_bytes=max(size for size, _ in whole),
        mean_signed_rrsets=sum(a.required.signed_rrsets * n for a, n in tally.items()) / total,
    )


async def signed(
    cache: ZoneCache,
    file: Path,
    origin: str,
    denial: Denial,
    signing: Signing,
    on_progress: OnProgress | None = None,
    excerpt_of: int = 0,
) -> Path:
    job = {"file": str(file), "origin": origin, "seed": 1, "keys": signing.jobs()} | denial.job()
    job["excerptOf"] = excerpt_of
    return await asyncio.to_thread(cache.write, "sign", job | validity(), on_progress)


async def survey(
    cache: ZoneCache,
    zone: Outline,
    denial: Denial,
    candidates: dict[str, list[Question]],
    others: list[Question],
    on_progress: OnProgress,
) -> Survey:
    fast = Signing.of(FAST)
    file = await signed(cache, zone.file, zone.origin, denial, fast, on_progress)
    asked = list(dict.fromkeys([*(q for own in candidates.values() for q in own), *others]))
    sent = await server.replies(file, zone.origin, list(map(server.Ask, asked)))
    replies = dict(zip(asked, sent, strict=True))
    anatomies = {question: Anatomy.of(reply, FAST) for question, reply in replies.items()}

    typical = {}
    for shape, own in candidates.items():
        # A wildcard may answer for a name that was meant not to exist.
        fitting = [q for q in own if q.rcode == "NOERROR" or anatomies[q].rcode == q.rcode]
        if fitting:
            typical[shape] = sorted(fitting, key=lambda q: anatomies[q].whole.size(fast))[
                len(fitting) // 2
            ]
    with file.open() as lines:
        rrsigs = [len(line) for line in lines if line.split(maxsplit=4)[3] == "RRSIG"]
    return Survey(zone, denial, file, len(rrsigs), fmean(rrsigs), replies, anatomies, typical)
