"""Predicts a resolver's validations, and the cores that each algorithm would need for them."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pqdns.algorithms import Algorithm
from pqdns.errors import InputError
from pqdns.plan.zones.signer import Progress, silent
from pqdns.studies.bench_rates import rates
from pqdns.studies.capacity import model, replays
from pqdns.studies.capacity.adoption import Popularity
from pqdns.studies.capacity.fit import fit
from pqdns.studies.capacity.model import Model
from pqdns.studies.capacity.options import Options
from pqdns.studies.capacity.replays import Replays
from pqdns.studies.capacity.results import Budget, Capacity, Checked, Fit, National, Need, Step

_SHARES = (0, 0.01, 0.02, 0.03, 0.06, 0.1, 0.25, 0.5, 0.75, 1)
#: A first visit to a zone: its DS, its keys and the answer. A later one takes fewer.
_FIRST_VISIT_VALIDATIONS = 3
_UTILISATION = 0.5


@dataclass(frozen=True)
class _Resolver:
    parameters: Model
    queries: float
    cache_hit_ratio: float
    popularity: Popularity
    outgoing_per_miss: float = 1.0
    #: Of a signed zone's responses, those with a signature.
    bearing_signatures: float = 1.0
    fitted: Replays | None = None
    fit: Fit | None = None
    #: In a signed zone.
    validations_per_miss: float = _FIRST_VISIT_VALIDATIONS


def _published(options: Options) -> _Resolver:
    profile = model.PROFILES[options.profile or "ams"]
    popularity = Popularity.zipf(model.NAMES, options.exponent)
    return _Resolver(profile.model, model.PEAK_QUERIES, profile.cache_hit_ratio, popularity)


def _fitted(own: Replays) -> _Resolver:
    parameters, quality = fit(own.rates())
    means, (popularity, from_signed_zones) = own.means(), own.popularity()
    misses = means["finished"] - means["cacheHits"]
    if not (misses > 0 and from_signed_zones):
        raise InputError(
            f"no query in {own.run.manifest.id} was answered by a signed zone's server"
        )
    return _Resolver(
        parameters,
        means["upstreamQueries"],
        means["cacheHits"] / means["finished"],
        popularity,
        means["upstreamQueries"] / misses,
        parameters.signed_responses.slope / from_signed_zones,
        own,
        Fit(run=own.run.manifest.id, cells=[cell.id for cell in own.cells], **dict(quality)),
        means["validations"] / misses / from_signed_zones,
    )


def measure(options: Options, progress: Progress = silent) -> Capacity:
    own = replays.to_fit(options.run, options.cell) if options.run else None
    resolver = _fitted(own) if own else _published(options)
    checks = list(_checks(resolver, replays.sound(options.against))) if options.against else []
    queries = options.queries or resolver.queries

    def future(signed_share: float | None, adoption: str) -> Model:
        saves = options.keys == "combined" and not own
        lines = resolver.parameters.less(model.KSK_SHARE if saves else 0)
        if signed_share is None:
            return lines
        share = resolver.popularity.signed_responses(signed_share, adoption)
        return lines.with_signed_responses(share * resolver.bearing_signatures)

    chosen = future(options.signed_share, options.adoption)
    hits = options.national_cache_hits
    hits = resolver.cache_hit_ratio if hits is None else hits
    outgoing = options.national_queries * (1 - hits) * resolver.outgoing_per_miss
    budget = _budget(options, resolver)
    return Capacity(
        profile=None if own else options.profile or "ams",
        fit=resolver.fit,
        parameters=resolver.parameters,
        queries_per_second=queries,
        signed_share=options.signed_share,
        adoption=options.adoption,
        exponent=None if own else options.exponent,
        signed_response_share=chosen.signed_responses.slope,
        keys=options.keys,
        validations_per_second=chosen.predict(queries),
        cores=options.cores,
        algorithms=[
            Need(
                **verifier,
                verifications_per_second=rate,
                cores=chosen.predict(queries) / rate,
                tipping_point=chosen.tipping_point(rate * options.cores),
                national_cores=chosen.predict(outgoing) / rate,
                budget_cores=None
                if verifier["source"] == "resolver"
                else budget.validations_per_second / rate / budget.utilisation,
            )
            for verifier, rate in _verifiers(options, own, progress)
        ],
        adoption_curve=[
            Step(
                signed_share=share,
                uniform=future(share, "uniform").predict(queries),
                popular_first=future(share, "popular-first").predict(queries),
            )
            for share in _SHARES
        ],
        national=National(
            client_queries_per_second=options.national_queries,
            cache_hit_ratio=hits,
            outgoing_per_miss=resolver.outgoing_per_miss,
            queries_per_second=outgoing,
            validations_per_second=chosen.predict(outgoing),
        ),
        budget=budget,
        checks=checks,
    )


def _budget(options: Options, resolver: _Resolver) -> Budget:
    """A replay's cache is nearly empty, and the thesis's resolvers saw few signed zones."""
    hits = options.national_cache_hits
    hits = model.PROFILES[options.profile or "ams"].cache_hit_ratio if hits is None else hits
    signed = 1.0
    if options.signed_share is not None:
        signed = resolver.popularity.signed_responses(options.signed_share, options.adoption)
    misses = options.national_queries * (1 - hits)
    return Budget(
        cache_hit_ratio=hits,
        signed_share=signed,
        validations_per_miss=resolver.validations_per_miss,
        validations_per_second=misses * signed * resolver.validations_per_miss,
        utilisation=_UTILISATION,
    )


def _verifiers(
    options: Options, own: Replays | None, progress: Progress
) -> Iterator[tuple[dict[str, Any], float]]:
    known = options.algorithms()

    def about(algorithm: Algorithm, source: str) -> dict[str, Any]:
        names = {"algorithm": algorithm.name, "label": algorithm.label}
        return names | {"modelled": algorithm.modelled, "source": source}

    for rate in options.verify_rate:
        yield {"algorithm": None, "label": "yours", "modelled": False, "source": "given"}, rate
    if options.algorithm or not options.verify_rate:
        timing = progress("Timing verification")
        for found in rates(options.chosen(), operations=("verify",), on_progress=timing):
            assert found.verify
            yield about(known[found.algorithm], "library"), found.verify.per_second
    if own is None:
        for name, rate in model.VERIFY_RATES.items():
            yield about(known[name], "thesis"), rate
    else:
        for name, rate in own.verify_rates().items():
            if name in known:
                yield about(known[name], "resolver"), rate


def _checks(resolver: _Resolver, other: Replays) -> Iterator[Checked]:
    fitted = [replays.setup(cell) for cell in resolver.fitted.cells] if resolver.fitted else []
    for cell in other.cells:
        means = Replays(other.run, [cell]).means()
        counted, predicted = (
            means["validations"],
            resolver.parameters.predict(means["upstreamQueries"]),
        )
        yield Checked(
            run=other.run.manifest.id,
            cell=cell.id,
            same_setup=replays.setup(cell) in fitted,
            queries_per_second=means["upstreamQueries"],
            cache_hit_ratio=means["cacheHits"] / means["finished"] if means["finished"] else None,
            counted=counted,
            predicted=predicted,
            error=predicted / counted - 1 if counted else None,
        )
