"""How long `make demo` takes in a fresh clone, and how long a command takes, beside release 0.1.0.

Each clone compiles everything, and makes its own virtual environment and zones. The machine's
packages are installed already, and cargo's, pip's and npm's downloads may be cached.
"""

import subprocess
from functools import partial
from pathlib import Path

from cost import measure
from ratios import Ratio, by_turns

CHECKOUT = Path(__file__).parents[2]
RELEASE, RELEASE_NAME = "3a3c409", "release 0.1.0"
COMMANDS = (["--help"], ["check", "demo"], ["show", "latest"])
TURNS = 7


def fresh_demo(commit: str, clone: Path) -> float:
    """Leaves the clone built, with the demo's run in it."""
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", CHECKOUT, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "--quiet", commit], check=True)
    own = {"CARGO_TARGET_DIR": "target", "PQDNS_CACHE": "cache", "PQDNS_RUNS": "runs"}
    env = {name: str(clone / folder) for name, folder in own.items()} | {"MAKEFLAGS": ""}
    return measure(["make", "-C", clone, "demo"], env=env).seconds


def demo(release: Path, ours: Path) -> list[Ratio]:
    """Of what is committed."""
    head = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True).strip()
    turns = by_turns(partial(fresh_demo, head, ours), partial(fresh_demo, RELEASE, release), 1)
    return [Ratio("make demo in a fresh clone", RELEASE_NAME, "{:.0f} s", turns, 0.5, True)]


def commands(release: Path) -> list[Ratio]:
    """Both show the release's run of the demo."""

    def seconds(checkout: Path, arguments: list[str]) -> float:
        env = {"PQDNS_RUNS": str(release / "runs"), "PQDNS_CACHE": str(release / "cache")}
        return measure([checkout / ".venv/bin/pqdns", *arguments], env=env).seconds

    ratios = []
    for arguments in COMMANDS:
        ours, theirs = (partial(seconds, checkout, arguments) for checkout in (CHECKOUT, release))
        # The first turn fills the caches.
        turns = by_turns(ours, theirs, 1 + TURNS)[1:]
        ratios.append(Ratio(f"pqdns {arguments[0]}", RELEASE_NAME, "{:.2f} s", turns, 0.25, True))
    return ratios
