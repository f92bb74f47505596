"""What `pqdns capacity` can be asked."""

from contextlib import suppress
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from pqdns.errors import quoted
from pqdns.scenario.base import LISTED, NUMBER, WHOLE, one_of
from pqdns.scenario.inputs import Reference
from pqdns.scenario.units import parse_percentage
from pqdns.scenario.zones import KEY_LAYOUTS
from pqdns.studies.capacity.adoption import ADOPTIONS
from pqdns.studies.capacity.model import PROFILES
from pqdns.studies.choice import Choice


def _share(value: Any) -> Any:
    with suppress(TypeError, ValueError):
        value = value if isinstance(value, bool) else float(value)
    if not isinstance(value, float):
        return parse_percentage(value)
    if not 0 <= value <= 1:
        raise ValueError(f"{quoted(value)} is not from 0 to 1; write a share as 0.25 or as 25%")
    return value


Share = Annotated[float, BeforeValidator(_share, json_schema_input_type=float | str)]
PerSecond = Annotated[float, Field(gt=0, le=1e12), NUMBER]


class Options(Choice):
    profile: Annotated[str, one_of("profile", PROFILES)] | None = None
    """The published parameters of one of SURFnet's resolvers. `ams` unless a run is given."""
    run: Reference | None = None
    """A replay to fit the parameters to."""
    cell: Annotated[list[str], LISTED, Field(max_length=1000)] = Field(default=[])
    """The run's cells to fit. By default the first, and those that differ only in their load."""
    against: Reference | None = None
    """Another replay, whose counted validations are set beside the prediction."""
    queries: PerSecond | None = None
    """Outgoing queries a second. By default the thesis's peak, or the run's mean."""
    signed_share: Share | None = None
    """The share of domains that is signed, as 0.25 or 25%. By default, as it was measured."""
    adoption: Annotated[str, one_of("adoption", ADOPTIONS)] = "uniform"
    """Which domains those are."""
    exponent: Annotated[float, Field(ge=0, le=4), NUMBER] = 1.0
    """Of a profile's Zipf law of popularity. A run has its own popularity."""
    keys: Annotated[str, one_of("key layout", KEY_LAYOUTS)] = "split"
    """With a profile, `combined` saves 6.81% of validations, as the thesis assumes."""
    verify_rate: Annotated[list[PerSecond], Field(max_length=20)] = Field(default=[])
    """Verifications a second on one core of another machine, in place of measuring this one."""
    cores: Annotated[int, Field(ge=1, le=1_000_000), WHOLE] = 1
    """How many cores the tipping point is for."""
    national_queries: PerSecond = 1_000_000
    """Clients' queries a second at the national resolver that the model is extrapolated to."""
    national_cache_hits: Share | None = None
    """The share of them that its cache answers. The budget takes the profile's, or `ams`'s."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.profile and self.run:
            raise ValueError("give a profile or a run, not both")
        if self.cell and not self.run:
            raise ValueError("a cell is part of a run; give the run too")
        return self
