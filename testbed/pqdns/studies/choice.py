"""Which algorithms a study covers."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from pqdns.algorithms import ALGORITHMS, Algorithm
from pqdns.scenario.base import LISTED, choose, fold
from pqdns.scenario.definitions import Definitions, undefined

ALL = "all"
#: The classical ones in wide use, and the smaller members of each post-quantum family.
USUAL = (
    *("rsa-2048", "ecdsa-p256", "ed25519", "sqisign-1", "mayo-1", "mayo-2", "hawk-256"),
    *("hawk-512", "antrag-512", "falcon-512", "falcon-1024", "ml-dsa-44", "sphincs-sha2-128s"),
)


class Choice(Definitions):
    algorithm: Annotated[list[str], LISTED, Field(max_length=100)] = Field(default=[])
    """Names, or `all`. By default the usual classical ones and the smaller ones of each family."""

    def named(self, name: str) -> Algorithm:
        if name not in (known := self.algorithms()):
            raise ValueError(undefined(name))
        return known[name]

    def chosen(self) -> list[Algorithm]:
        known = self.algorithms()
        defined = [name for name in known if name not in ALGORITHMS]
        names = [fold(name) for name in self.algorithm] or [*USUAL, *defined]
        if ALL in names:
            names = [name for name in names if name != ALL] + list(known)
        return list(dict.fromkeys(known[choose("algorithm", name, known)] for name in names))

    @model_validator(mode="after")
    def _algorithms_exist(self) -> Self:
        self.chosen()
        return self
