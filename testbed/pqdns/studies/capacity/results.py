"""What `pqdns capacity` finds. Every rate is a second's."""

from typing import Literal

from pqdns.runs.records import Record
from pqdns.studies.capacity.fit import Quality
from pqdns.studies.capacity.model import Model


class Fit(Quality):
    run: str
    cells: list[str]


class Checked(Record):
    run: str
    cell: str
    #: Whether only its load differs from that of the fitted cells.
    same_setup: bool
    queries_per_second: float
    cache_hit_ratio: float | None
    counted: float
    predicted: float
    #: Predicted over counted, less one.
    error: float | None


class Need(Record):
    algorithm: str | None
    label: str
    modelled: bool
    #: Where the rate is from: this machine's library, the run's resolver, the thesis or the user.
    source: Literal["library", "resolver", "thesis", "given"]
    verifications_per_second: float
    cores: float
    #: The outgoing queries a second at which validation alone fills the cores.
    tipping_point: float | None
    #: The model's own line at the national load, with all that the profile or the run assumes.
    national_cores: float
    #: The one to plan with. A rate from a replay's idle resolver gives none.
    budget_cores: float | None


class Step(Record):
    signed_share: float
    #: Validations a second, by adoption.
    uniform: float
    popular_first: float


class National(Record):
    client_queries_per_second: float
    cache_hit_ratio: float
    outgoing_per_miss: float
    queries_per_second: float
    validations_per_second: float


class Budget(Record):
    """The national load on premises that hold for a busy resolver, whatever the model is from."""

    cache_hit_ratio: float
    #: Of the misses, those in signed zones, and the verifications that each of those takes.
    signed_share: float
    validations_per_miss: float
    validations_per_second: float
    #: How busy the cores may be.
    utilisation: float


class Capacity(Record):
    #: Predictions, never measurements.
    modelled: Literal[True] = True
    profile: str | None
    fit: Fit | None
    #: As published or fitted, before the signed share and the keys are applied.
    parameters: Model
    queries_per_second: float
    signed_share: float | None
    adoption: str
    #: Of the Zipf law behind `popular-first`, unless the run's own popularity is used.
    exponent: float | None
    signed_response_share: float
    keys: str
    validations_per_second: float
    cores: int
    algorithms: list[Need]
    adoption_curve: list[Step]
    national: National
    budget: Budget
    checks: list[Checked]

    @property
    def sound(self) -> bool:
        return self.fit is None or self.fit.accepted
