"""Measures a zone's answers under each algorithm, denial and layout of keys."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from pqdns.algorithms import Algorithm
from pqdns.concurrency import run_interruptibly, together
from pqdns.errors import BadInput, Failure
from pqdns.plan.questions import Question
from pqdns.runs import environment
from pqdns.scenario.inputs import zone_file
from pqdns.studies.sizes import knotd, questions
from pqdns.studies.sizes.anatomy import Anatomy, Signing, is_too_large, is_truncated
from pqdns.studies.sizes.options import Options
from pqdns.studies.sizes.results import (
    LIMITS,
    MAX_MESSAGE,
    SAFE_UDP,
    Answer,
    Coverage,
    Row,
    Sizes,
)
from pqdns.studies.sizes.survey import Survey, shares, signed, survey
from pqdns.studies.sizes.traffic import Asked
from pqdns.zones import names, outline
from pqdns.zones.cache import ZoneCache, default_folder
from pqdns.zones.signer import Progress, silent

EXAMPLE_ZONE = "builtin:shapes"
#: A compression pointer reaches no further, so past this a name may be written out in full.
_POINTER_RANGE = 0x3FFF


@dataclass(frozen=True)
class Measured:
    sizes: Sizes
    #: By denial.
    surveys: dict[str, Survey]


def measure(options: Options, progress: Progress = silent) -> Sizes:
    return measured(options, progress).sizes


def measured(options: Options, progress: Progress) -> Measured:
    cache = ZoneCache(default_folder())
    zone = outline.of_file(zone_file(options.zone or EXAMPLE_ZONE, Path()), options.origin, cache)
    candidates = questions.candidates(zone)
    for text in options.question:
        name, qtype = text.split()
        if not names.is_within(name := names.canonical(name), zone.origin):
            raise BadInput(f"the question's name, {name}, is not in {zone.origin}")
        candidates[text] = [Question(name, qtype)]
    own = questions.of_zone(zone)
    traffic = None
    if options.traffic:
        traffic = Asked.of(options.traffic, zone.origin if options.zone else None)
    others = [*own.questions, *(traffic.population.questions if traffic and options.zone else ())]
    other = options.named(options.double_with)
    variants = _variants(options, other)

    async def work() -> tuple[list[Survey], list[Row]]:
        surveys = [
            await survey(cache, zone, d, candidates, others, progress(f"Surveying with {d}"))
            for d in dict.fromkeys(options.denial)
        ]
        tallies = {s.denial: await traffic.tally(s, progress) for s in surveys if traffic}
        advance, turns = progress("Asking knotd"), asyncio.Semaphore(environment.cores())
        done = 0

        async def row(seen: Survey, keys: str, signing: Signing) -> Row:
            nonlocal done
            async with turns:
                answers = await _answers(cache, zone.origin, seen, signing)
            advance(done := done + 1, len(surveys) * len(variants))
            algorithm = signing.algorithms[0]
            return Row(
                algorithm=algorithm.name,
                label=algorithm.label,
                modelled=any(a.modelled for a in signing.algorithms),
                denial=seen.denial,
                keys=keys,
                answers=answers,
                zone=shares(seen.tally(own), signing),
                traffic=shares(tallies[seen.denial], signing) if traffic else None,
            )

        return surveys, await together(row(s, *variant) for s in surveys for variant in variants)

    surveys, rows = run_interruptibly(work())
    sizes = Sizes(
        origin=zone.origin,
        example=options.zone is None,
        server=environment.version_of("knotd"),
        double_with=other.label,
        signed_rrsets={seen.denial: seen.signed_rrsets for seen in surveys},
        zone=Coverage(queries=own.total, asked=len(own.questions), sampled=own.sampled),
        traffic=traffic.coverage if traffic else None,
        rows=rows,
        warnings=zone.warnings,
    )
    return Measured(sizes, {seen.denial: seen for seen in surveys})


def _variants(options: Options, other: Algorithm) -> list[tuple[str, Signing]]:
    variants = [
        (keys, Signing((algorithm, other)) if keys == "double" else Signing((algorithm,), keys))
        for keys in dict.fromkeys(options.keys)
        for algorithm in options.chosen()
        if keys != "double" or algorithm != other
    ]
    if not variants:
        raise BadInput(f"double signing takes two algorithms, and both are {other.name}")
    return variants


async def _answers(
    cache: ZoneCache, origin: str, seen: Survey, signing: Signing
) -> dict[str, Answer]:
    file = await signed(cache, seen.excerpt, origin, seen.denial, signing)
    asks = [(question, size) for question in seen.typical.values() for size in (None, SAFE_UDP)]
    replies = iter(await knotd.replies(file, origin, asks))
    return {
        shape: _answer(question, next(replies), next(replies), seen.anatomies[question], signing)
        for shape, question in seen.typical.items()
    }


def _answer(
    question: Question, tcp: bytes, udp: bytes, anatomy: Anatomy, signing: Signing
) -> Answer:
    """Checks both the excerpt and the sums behind the shares against what knotd did."""
    whole, required = anatomy.whole.size(signing), anatomy.required.size(signing)
    sent = None if is_too_large(tcp) else len(tcp)
    agrees = is_truncated(udp) == (required > SAFE_UDP)
    if any(algorithm.library for algorithm in signing.algorithms):
        # A plug-in's signatures may be shorter than it declares.
        agrees = whole > _POINTER_RANGE or (sent is not None and sent <= whole)
    elif whole <= _POINTER_RANGE:
        agrees &= sent == whole
    else:
        agrees &= required > MAX_MESSAGE if sent is None else sent >= required
    if not agrees:
        raise Failure(
            f"self-check failed: with {signing.algorithms[0].name}, knotd answered {question.name} "
            f"{question.type} with {len(tcp)} bytes over TCP and {len(udp)} over UDP, but the "
            f"whole zone's answer comes to {whole}, of which {required} cannot be left out"
        )
    query = len(knotd.query(question))
    # Past the largest message too, knotd leaves addresses out.
    makeup = anatomy.whole if whole <= MAX_MESSAGE else anatomy.required
    return Answer(
        name=question.name,
        type=question.type,
        query_bytes=query,
        bytes=sent,
        signatures=makeup.signed_rrsets * len(signing.algorithms),
        exceeds=max((limit for limit in LIMITS if sent is None or sent > limit), default=None),
        amplification=sent and sent / query,
        udp_bytes=len(udp),
        truncated=is_truncated(udp),
        udp_amplification=len(udp) / query,
    )
