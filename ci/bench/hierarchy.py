"""How long traffic's hierarchy takes from nothing to serving.

Run by itself, it measures two sizes. `--domains 1000000 --algorithm ed25519` tries the largest.
Under ML-DSA-44 that takes 30 GB.
"""

import argparse
import json
import os
import resource
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from ratios import Ratio, by_turns
from starting import CHECKOUT, RELEASE_NAME

DOMAINS, ALGORITHM, TURNS = 10_000, "ml-dsa-44", 3


def seconds_to_serve(domains: int, algorithm: str, checkout: Path = CHECKOUT) -> float:
    """With an empty cache, until the last domain has been answered with AD."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        names = [f"www.domain{n}.{('com', 'net', 'org')[n % 3]}" for n in range(domains)]
        (folder / "names.txt").write_text("\n".join(names))
        # Equal paths, so that the last domain's servers are sure to answer.
        scenario = {"name": "bench", "algorithm": algorithm, "network": {"delay": 0}}
        (folder / "scenario.yaml").write_text(json.dumps(scenario | {"workload": {"traffic": "t"}}))
        env = os.environ | {"PQDNS_CACHE": str(folder / "cache")}

        def pqdns(*arguments: str) -> str:
            argv = [str(checkout / ".venv/bin/pqdns"), *arguments]
            return subprocess.check_output(
                argv, cwd=folder, env=env, stderr=subprocess.DEVNULL, text=True
            )

        pqdns("import", "names.txt", "-o", "t")
        began = time.time()
        ask = f"dig @$RESOLVER {names[-1]} && date +%s.%N"
        *answer, answered = pqdns("up", "scenario.yaml", "--", "sh", "-c", ask).splitlines()
        if not any("flags: qr rd ra ad;" in line and "ANSWER: 1" in line for line in answer):
            raise SystemExit("the last domain did not validate:\n" + "\n".join(answer))
        return float(answered) - began


def ratios(release: Path) -> list[Ratio]:
    ours = partial(seconds_to_serve, DOMAINS, ALGORITHM)
    turns = by_turns(ours, partial(ours, release), TURNS)
    work = f"Signing and serving {DOMAINS:,} domains"
    return [Ratio(work, RELEASE_NAME, "{:.1f} s", turns, target=0.25, is_time=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--domains", type=int, default=DOMAINS)
    parser.add_argument("--algorithm", default=ALGORITHM)
    options = parser.parse_args()
    for domains in (options.domains // 10, options.domains):
        seconds = seconds_to_serve(domains, options.algorithm)
        largest = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**10
        print(
            f"{domains:,} domains are signed and served in {seconds:.1f} s; "
            f"the largest process held {largest:,.0f} MiB",
            flush=True,
        )


if __name__ == "__main__":
    main()
