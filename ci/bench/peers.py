"""Prints the table of docs/performance.md: each part of pqdns beside its peer, with its target.

It needs the machine to itself for about 30 minutes. The details go to stderr, and each part's
own file explains its method. Exits 1 if a part could not be measured.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from subprocess import CalledProcessError

import engine
import hierarchy
import importing
import link
import misses
import sidecar
import signer
import starting
from ratios import Ratio, table

import cells
from pqdns.report import documents


def parts(release: Path, clone: Path) -> dict[str, Callable[[], list[Ratio]]]:
    """In the order of the table."""
    return {
        "misses": misses.ratios,
        "sidecars": sidecar.ratios,
        "engine": engine.ratios,
        "link": lambda: link.ratios(release),
        "signer": signer.ratios,
        "import": importing.ratios,
        "hierarchy": lambda: hierarchy.ratios(release),
        "study": cells.ratios,
        "commands": lambda: starting.commands(release),
        "demo": lambda: starting.demo(release, clone),
    }


def main() -> int:
    names = list(parts(Path(), Path()))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=names)
    parser.add_argument(
        "--release", type=Path, help="a clone of the release: used if it is there, or else kept"
    )
    options = parser.parse_args()
    chosen = options.only or names
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
        release = (options.release or Path(folder, "release")).absolute()
        if "demo" in chosen and release.exists():
            parser.error("the demo is timed in a fresh clone, so --release must not exist yet")
        needs_release = {"link", "hierarchy", "commands"}.intersection(chosen)
        if needs_release and "demo" not in chosen and not release.exists():
            starting.fresh_demo(starting.RELEASE, release)
        work, found = parts(release, Path(folder, "clone")), {}
        # The demo is first, since it builds the release for the others.
        for name in sorted(chosen, key=lambda name: name != "demo"):
            print(f"Measuring: {name}", flush=True)
            try:
                found[name] = work[name]()
                print(documents.markdown(table(found[name])), flush=True)
            except (SystemExit, CalledProcessError) as error:
                print(error, flush=True)
    ratios = [ratio for name in names for ratio in found.get(name, ())]
    print(documents.markdown(table(ratios)))
    if failed := [name for name in chosen if name not in found]:
        sys.exit(f"Not measured, for the reasons above: {', '.join(failed)}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
