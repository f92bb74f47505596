"""A testbed for post-quantum DNSSEC. docs/python.md describes these names."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from pqdns.errors import Failure, InputError

if TYPE_CHECKING:
    from pqdns.python_api.running import rerun, run, run_async
    from pqdns.python_api.stored import Run, open_run

__version__ = "0.1.0"
__all__ = ["Failure", "InputError", "Run", "open_run", "rerun", "run", "run_async"]


def __getattr__(name: str) -> Any:
    """Polars, SciPy and Matplotlib take seconds to load, so they wait until they are needed."""
    if name not in __all__:
        raise AttributeError(f"module 'pqdns' has no attribute {name!r}")
    module = "stored" if name in ("Run", "open_run") else "running"
    return getattr(import_module(f"pqdns.python_api.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
