"""What `pqdns report` can be asked."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pqdns.algorithms import ALGORITHMS
from pqdns.scenario.base import LISTED, NUMBER, WHOLE, one_of
from pqdns.scenario.inputs import Reference
from pqdns.scenario.network import MAX_DELAY
from pqdns.scenario.units import HOUR, MILLISECOND, SECOND, Duration, between
from pqdns.scenario.zones import DENIALS, KEY_LAYOUTS, AlgorithmName
from pqdns.software import RESOLVERS
from pqdns.studies.report.limits import ReportLimits
from pqdns.studies.signing import Signing, Today
from pqdns.studies.sizes.options import Inputs
from pqdns.transports import TRANSPORTS


class Options(Inputs):
    limits: ReportLimits = ReportLimits()
    """What you will accept. A finished report can be ranked again under other limits."""
    budget: Annotated[Duration, between(0, 24 * HOUR)] = 600 * SECOND
    """How long the whole report may take. 0 leaves out the replays, and so the recommendation."""
    draws: Annotated[int, Field(ge=1, le=100), WHOLE] = 8
    """The most times that each option is replayed, on new paths, if the budget allows."""
    rate: Annotated[float, Field(gt=0, le=1e9), NUMBER] | None = None
    """The queries a second that all your servers get. By default a capture's own, or else 1,000."""
    current: AlgorithmName | None = None
    """The baseline, and the other algorithm of a rollover. By default a signed zone's, or else
    ECDSA P-256."""
    denial: Annotated[str, one_of("denial", DENIALS)] | None = None
    """By default a signed zone's own, or else NSEC."""
    keys: Annotated[str, one_of("key layout", KEY_LAYOUTS)] | None = None
    """A KSK and a ZSK, or one key for both. By default a signed zone's own, or else `split`."""
    transport: Annotated[
        list[Annotated[str, one_of("transport", TRANSPORTS)]], LISTED, Field(max_length=50)
    ] = Field(default=[])
    """Those to search. By default `native`, and each that could do better than it."""
    resolver: Annotated[
        list[Annotated[str, one_of("resolver", RESOLVERS)]], LISTED, Field(max_length=10)
    ] = Field(default=[])
    """Those to replay on. By default Knot Resolver, which keeps connections, and BIND."""
    anycast: bool | None = None
    """Whether your servers are anycast. By default only a zone of delegations has such."""
    profile: Reference | None = None
    """A file of paths measured between resolvers and your servers, in place of the model's."""
    seed: Annotated[int, Field(ge=0, lt=2**32), WHOLE] = 1
    """Decides the sample of look-ups, the paths and the loss."""
    lookups: Annotated[int, Field(ge=0, le=1000), WHOLE] | None = None
    """Single look-ups to time on even links, besides the replays. By default 5, but none in a zone
    of delegations. With no `budget`, 0 leaves out the replays too."""
    delay: Annotated[Duration, between(0, MAX_DELAY)] = 10 * MILLISECOND
    """One way, on each link of those single look-ups."""

    def signings(self, today: Today, layout: str | None) -> list[Signing]:
        """By default also each way of signing that has a draft: ladders, and a KSK of its own."""
        usual = super().signings(today, layout)
        if self.algorithm or self.splits:
            return usual
        drafts = [own for own in ALGORITHMS.values() if own.maturity == "draft"]
        zsk = today.current(self.named(self.current) if self.current else None, layout)
        splits = (Signing.split(own, zsk.signing_data[0]) for own in drafts if not own.ladders_by)
        more = [today.moved_to(own, layout) for own in drafts]
        more += (split for split in splits if layout != "combined" and len(split.algorithms) > 1)
        return list(dict.fromkeys([*usual, *more]))

    def arguments(self) -> list[str]:
        """The command's, less the limits."""
        given = self.model_dump(exclude_unset=True, exclude_none=True, by_alias=False)
        given["seed"] = self.seed
        if given.keys() & {"modelled", "plugin"}:
            given["define"] = "FILE"
        words = []
        for name, value in given.items():
            if isinstance(value, bool):
                words.append(f"--{'' if value else 'no-'}{name}")
            elif value != [] and not isinstance(value, dict):
                text = ",".join(value) if isinstance(value, list) else str(value)
                words += [f"--{name}", text.removesuffix(".0") if name == "rate" else text]
        return words

    @property
    def budget_seconds(self) -> float:
        untimed = self.lookups == 0 and "budget" not in self.model_fields_set
        return 0 if untimed else self.budget / SECOND

    @property
    def lookup_transport(self) -> str:
        """A resolver seldom has a connection to one server open."""
        return self.transport[0] if self.transport else "tcp-fresh"

    @model_validator(mode="after")
    def _current_exists(self) -> Self:
        if self.current:
            self.named(self.current)
        if self.splits and self.keys == "combined":
            raise ValueError("`ksk` and `zsk` name two keys, so `keys` cannot be combined")
        return self
