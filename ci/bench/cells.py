"""How long the ARRF study takes, beside its slowest cell run by itself.

Run by itself, this tells whether the study's cells agree side by side and alone.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from statistics import median

import polars as pl
from cost import measure
from ratios import Ratio

from pqdns.analysis.result import result_of
from pqdns.runs.reader import Run, open_run

TOLERANCE, TOLERANCE_MS = 0.02, 0.5


def study(runs: str, *options: str) -> tuple[Run, float]:
    argv = [sys.executable, "-m", "pqdns", "run", "arrf-study", "--runs", runs, "--json"]
    cost = measure([*argv, *options])
    return open_run(Path(json.loads(cost.output)["path"])), cost.seconds


def signed_study(runs: str) -> tuple[Run, float]:
    """The whole of it, with its zones already in the cache."""
    study(runs, "--set=link=ideal", "--set=transport=tcp-fresh", "--set=workload.queries=1")
    return study(runs)


def ratios() -> list[Ratio]:
    with tempfile.TemporaryDirectory() as runs:
        run, seconds = signed_study(runs)
        ends = pl.col("startNs") / 1e9 + pl.col("latencyMs").fill_null(0) / 1e3
        span = ends.max() - pl.min("startNs") / 1e9
        spans = {cell: run.table("queries", cell).select(span).item() or 0 for cell in run.trials}
        slowest = run.cell(max(spans, key=spans.__getitem__))
        _, alone = study(runs, *(f"--set={axis}={own}" for axis, own in slowest.settings.items()))
    print(f"{slowest.id} takes {alone:.0f} s, and its measured queries {spans[slowest.id]:.0f} s")
    work, peer = f"The ARRF study's {len(run.trials)} cells", "its slowest cell alone"
    return [Ratio(work, peer, "{:.0f} s", [(seconds, alone)], target=1.2, is_time=True)]


def medians(run: Run) -> dict[str, float]:
    return {cell.id: p50 for cell in result_of(run).cells if (p50 := cell.latency_ms.p50)}


def agree(title: str, ours: dict[str, float], theirs: dict[str, float]) -> bool:
    gaps = {cell: ours[cell] - theirs[cell] for cell in ours}
    beyond = [c for c in gaps if abs(gaps[c]) > max(TOLERANCE * theirs[c], TOLERANCE_MS)]
    shares = sorted(gaps[cell] / theirs[cell] for cell in gaps)
    print(
        f"{len(gaps)} medians {title}: {shares[0]:+.2%} to {shares[-1]:+.2%}, "
        f"and {median(gaps.values()):+.2f} ms at the median"
    )
    print(f"  {len(beyond)} differ by more than both {TOLERANCE:.0%} and {TOLERANCE_MS} ms")
    for cell in beyond:
        print(f"  {cell}: {ours[cell]:.2f} against {theirs[cell]:.2f} ms")
    return not beyond


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", help="keep the runs here")
    parser.add_argument("--links", default="slow,near,far,ideal", help="those to repeat alone")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        runs = options.runs or work
        together, seconds = signed_study(runs)
        cells = result_of(together).cells
        waited = sum((cell.latency_ms.mean or 0) * cell.answered for cell in cells) / 1000
        print(f"{len(cells)} cells take {seconds:.0f} s")
        print(f"their queries back to back take {waited:.0f} s, {waited / seconds:.1f} times that")

        one_by_one = ("--jobs=1", f"--set=link={options.links}")
        alone, alone_seconds = study(runs, *one_by_one)
        ready = [trial.ready_seconds or 0 for [trial] in alone.trials.values()]
        print(f"{len(alone.trials)} of them take {alone_seconds:.0f} s one at a time")
        print(f"a cell is ready in {median(ready):.2f} s at the median, {max(ready):.2f} s at most")
        # What the machine's own noise does to a median of 20.
        repeated, _ = study(runs, *one_by_one)
        ours, theirs, again = medians(together), medians(alone), medians(repeated)

    # Some cells run alone in both.
    shared = [cell for cell in theirs if together.trials[cell][0].side_by_side > 1]
    met = agree("side by side, against those alone", {c: ours[c] for c in shared}, theirs)
    agree("alone, against those alone before", {c: again[c] for c in shared}, theirs)
    return int(not met)


if __name__ == "__main__":
    sys.exit(main())
