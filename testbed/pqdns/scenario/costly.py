"""The `costly` section: test zones that make a resolver work hard, and how often they are asked."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pqdns.scenario.base import NUMBER, WHOLE, Section, one_of
from pqdns.scenario.units import MILLISECOND, SECOND, Duration, between

KINDS = ("ordinary", "signatures", "key-tags", "keys", "random-subdomains")
#: Each may need a zone of its own.
MAX_QUERIES = 1000


class Costly(Section):
    kind: Annotated[str, one_of("kind of costly zone", KINDS)] = "ordinary"
    """Many bad `signatures`, those with colliding `key-tags`, many `keys`, or none of them."""
    count: Annotated[int, Field(ge=1, le=1000), WHOLE] = 20
    """The bad signatures on an answer, or the extra keys, or with `key-tags` both. Up to 1,000."""
    rate: Annotated[float, Field(ge=1, le=1000), NUMBER] = 20
    """Costly queries a second, while other clients ask."""
    duration: Annotated[Duration, between(100 * MILLISECOND, 60 * SECOND)] = 2 * SECOND
    """How long that lasts. With the rate, it may come to 1,000 queries."""

    @property
    def queries(self) -> int:
        return max(round(self.rate * self.duration / SECOND), 1)

    @property
    def bad_signatures(self) -> int:
        return self.count * (self.kind in ("signatures", "key-tags"))

    @property
    def spare_keys(self) -> int:
        return self.count * (self.kind in ("key-tags", "keys"))

    def effect(self) -> tuple[object, ...]:
        return self.kind, self.bad_signatures, self.spare_keys, self.rate, self.duration

    @model_validator(mode="after")
    def _is_bounded(self) -> Self:
        if self.queries > MAX_QUERIES:
            raise ValueError(f"rate times duration is over {MAX_QUERIES:,} queries")
        return self
