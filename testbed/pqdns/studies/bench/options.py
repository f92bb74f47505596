"""What `pqdns bench` can be asked."""

from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from pqdns.scenario.base import LISTED, WHOLE, one_of
from pqdns.scenario.inputs import Reference
from pqdns.scenario.units import HOUR, MILLISECOND, SECOND, Duration, between
from pqdns.scenario.zones import DENIALS, KEY_LAYOUTS, absolute_name
from pqdns.studies.choice import Choice

PARTS = ("rates", "zone", "resolver")


class Options(Choice):
    part: Annotated[
        list[Annotated[str, one_of("part", PARTS)]], LISTED, Field(min_length=1, max_length=3)
    ] = Field(default=list(PARTS))
    """The rates of single operations, a whole zone, and validation in the resolver."""
    rounds: Annotated[int, Field(ge=1, le=100), WHOLE] = 3
    """Repeats of everything, interleaved, on new processes. Two or more give intervals."""
    time: Annotated[Duration, between(MILLISECOND, 60 * SECOND)] = 250 * MILLISECOND
    """The CPU time for each operation's rate, in each round."""
    zone: Reference | None = None
    """Your zone file, signed or not. By default a generated one with 1,000 delegations."""
    origin: Annotated[str, AfterValidator(absolute_name)] | None = None
    """The zone's name, if the file does not give it."""
    keys: Annotated[str, one_of("key layout", KEY_LAYOUTS)] | None = None
    """A KSK and a ZSK, or one key for both. By default a signed zone's own, or else `split`."""
    denial: Annotated[str, one_of("denial", DENIALS)] | None = None
    """By default a signed zone's own, or else NSEC."""
    threads: Annotated[int, Field(ge=1, le=256), WHOLE] | None = None
    """That sign and verify the zone. By default one a core."""
    limit: Annotated[Duration, between(MILLISECOND, 24 * HOUR)] = 60 * SECOND
    """For the zone, for each algorithm. Slower ones get fewer rounds, or only an estimate."""
    queries: Annotated[int, Field(ge=1, le=100_000), WHOLE] = 200
    """Through the resolver, for each algorithm in each round."""

    @model_validator(mode="after")
    def _zone_is_used(self) -> Self:
        if self.origin and not self.zone:
            raise ValueError("an origin names a zone file; give the zone too")
        if self.zone and "zone" not in self.part:
            raise ValueError("only the part `zone` reads a zone file")
        return self
