"""The `modelled` and `plugin` sections: two algorithms that the user defines."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from pqdns.algorithms import ALGORITHMS, MODELLED, OWN_NUMBERS, PLUGIN, Algorithm, Library
from pqdns.scenario.base import WHOLE, Section
from pqdns.scenario.inputs import BUILTIN, STORE, Reference
from pqdns.scenario.units import SECOND, Duration, between

FieldBytes = Annotated[int, Field(ge=16, le=65_000), WHOLE]


def _local(reference: str) -> str:
    if reference.startswith((BUILTIN, STORE)):
        raise ValueError("a plug-in is a program, so it is never shipped or uploaded; give a path")
    return reference


class Modelled(Section):
    public_key_bytes: FieldBytes
    """The DNSKEY's key field, from 16 to 65,000."""
    signature_bytes: FieldBytes
    """The RRSIG's signature field, likewise."""
    verify_time: Annotated[Duration, between(0, SECOND)]
    """The CPU time that each verification takes, like `50us`, up to 1s."""

    def algorithm(self) -> Algorithm:
        return Algorithm(
            MODELLED,
            OWN_NUMBERS[MODELLED],
            "model",
            self.public_key_bytes,
            self.signature_bytes,
            verify_ns=self.verify_time,
        )


class Plugin(Section):
    library: Annotated[Reference, AfterValidator(_local)]
    """The shared library's path, relative to the scenario file."""
    public_key_bytes: FieldBytes
    """Its `CRYPTO_PUBLICKEYBYTES`."""
    secret_key_bytes: Annotated[int, Field(ge=1, le=4 * 2**20), WHOLE]
    """Its `CRYPTO_SECRETKEYBYTES`."""
    signature_bytes: FieldBytes
    """Its `CRYPTO_BYTES`: the most that signing adds to a message."""
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{0,200}$")] = ""
    """What comes before `crypto_sign` in the names of its functions."""
    thread_safe: bool = False
    """True lets several threads sign at once."""

    def algorithm(self) -> Algorithm:
        return Algorithm(
            PLUGIN,
            OWN_NUMBERS[PLUGIN],
            "plugin",
            self.public_key_bytes,
            self.signature_bytes,
            library=Library(
                Path(self.library).absolute(), self.prefix, self.secret_key_bytes, self.thread_safe
            ),
        )

    def under(self, folder: Path) -> Self:
        """With its path no longer relative to `folder`."""
        path = folder / os.path.expanduser(self.library)  # noqa: PTH111 (never raises)
        return self.model_copy(update={"library": str(path)})


def with_own(*sections: Modelled | Plugin | None) -> dict[str, Algorithm]:
    own = (section.algorithm() for section in sections if section)
    return ALGORITHMS | {algorithm.name: algorithm for algorithm in own}


def undefined(name: str) -> str:
    return f"the algorithm `{name}` needs a `{name}` section that defines it"


class Definitions(Section):
    """The two sections alone, for commands that take no scenario."""

    modelled: Modelled | None = None
    """Defines the algorithm `modelled`."""
    plugin: Plugin | None = None
    """Defines the algorithm `plugin`."""

    @classmethod
    def within(cls, scenario: Mapping[str, Any]) -> Self:
        return cls.model_validate({key: scenario.get(key) for key in OWN_NUMBERS})

    def algorithms(self) -> dict[str, Algorithm]:
        return with_own(self.modelled, self.plugin)
