"""Where the Rust programs and the other built files are."""

import os
from pathlib import Path

from pqdns.errors import Failure

PACKAGED = Path(__file__).parent / "_native"

SIGNER = "pqdns-signer"
LINK = "pqdns-link"
LOAD = "pqdns-load"
SIDECAR = "pqdns-sidecar"
TRAFFIC = "pqdns-traffic"
SHIM = "libpqdns_shim.so"
FULL_ANSWERS = "libpqdns_full_answers.so"
ALL = (SIGNER, LINK, LOAD, SIDECAR, TRAFFIC, SHIM, FULL_ANSWERS)
HOW_TO_BUILD = "in a checkout, run `make setup`, or else install pqdns again on this machine"


def path(name: str) -> Path:
    """A file in $PQDNS_NATIVE stands in for the packaged one of the same name."""
    folder = os.environ.get("PQDNS_NATIVE")
    if folder and (own := Path(folder, name)).exists():
        return own.absolute()
    return PACKAGED / name


def require(name: str) -> Path:
    """`make demo` does not build them all."""
    if not (found := path(name)).exists():
        raise Failure(f"{name} is not built; {HOW_TO_BUILD}")
    return found
