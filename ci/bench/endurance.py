"""Whether memory stays flat, and nothing is lost or doubled, in the longest runs that users make.

`replay` is two hours of traffic through ARRF's sidecars. `matrix` is 1,000 cells, whose process is
killed and resumed three times. Memory is read from outside.
"""

import argparse
import json
import mmap
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from pqdns import files, processes
from pqdns.runs import layout
from pqdns.runs.reader import Run, open_run
from pqdns.scenario.units import SECOND

#: Memory is flat if its later peak is within this share, and this many MB, of its earlier one.
SLACK, SLACK_MB = 0.05, 5
KILLS, QUERIES = 3, 3
WATCHED = {"pqdns", "pqdns-link", "pqdns-load", "pqdns-sidecar", "knotd", "kresd"}
MEMORY = ("timeNs", "rounds", "program", "megabytes")


def memory(pid: int) -> Counter[str]:
    """By program, of a process and all that it has started."""
    found: Counter[str] = Counter()
    for own in processes.family(pid):
        with suppress(OSError):
            name = "pqdns" if own == pid else Path(f"/proc/{own}/comm").read_text().strip()
            found[name] += int(Path(f"/proc/{own}/statm").read_text().split()[1]) * mmap.PAGESIZE
    return found


def finished(runs: Path) -> list[Path]:
    return list(runs.glob(f"*/cells/*/round-*/{layout.TRIAL}"))


def watch(
    runs: Path,
    *arguments: str | Path,
    pause: float = 0.5,
    kill: Callable[[int], bool] = lambda _: False,
) -> Generator[str, None, pl.DataFrame]:
    """Runs a command to its end, or until `kill` says so of the rounds that it has stored.

    Like the trials, it yields what went wrong. It returns the samples of memory.
    """
    argv = [sys.executable, "-m", "pqdns", *arguments, "--runs", runs, "--json"]
    rows = []
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            now, rounds = time.time_ns(), len(finished(runs))
            rows += [(now, rounds, name, size / 1e6) for name, size in memory(process.pid).items()]
            if kill(rounds):
                process.kill()
            time.sleep(min(pause, 2))
    if process.returncode and not kill(len(finished(runs))):
        yield f"pqdns ended {processes.ending(process.returncode)}"
    return pl.DataFrame(rows, MEMORY, orient="row")


def written(folder: Path, scenario: dict[str, Any]) -> Path:
    (file := folder / "scenario.yaml").write_text(json.dumps(scenario))
    return file


def only_run(runs: Path) -> Run:
    [manifest] = runs.glob(f"*/{layout.MANIFEST}")
    return open_run(manifest.parent)


def growth(title: str, earlier: pl.DataFrame, later: pl.DataFrame) -> Iterator[str]:
    """Prints each program's peak in both, and names those that grew."""
    before, after = (
        dict(part.group_by("program").agg(pl.max("megabytes")).rows()) for part in (earlier, later)
    )
    for program in sorted(before.keys() & after.keys()):
        print(f"{title}: {program} {before[program]:.0f} MB, then {after[program]:.0f} MB")
        if after[program] > before[program] * (1 + SLACK) + SLACK_MB:
            yield f"{program} grew ({title})"


def replay(folder: Path, seconds: int, rate: int) -> Iterator[str]:
    generated = {"domains": 2000, "rate": rate, "duration": f"{seconds}s"}
    workload = {"traffic": "builtin:zipf", "generated": generated}
    scenario = {"name": "long", "algorithm": "ml-dsa-44", "transport": "arrf", "workload": workload}
    runs = folder / "runs"
    samples = yield from watch(runs, "run", written(folder, scenario), pause=seconds / 1000)
    samples.write_csv(folder / "memory.csv")
    run = only_run(runs)
    [(cell, [trial])] = run.trials.items()
    if trial.status != "ok":
        yield f"the replay is {trial.status}: {trial.reason}"
    if not (sent := trial.replay):
        return
    numbers = run.table("queries", cell)["query"]
    print(f"{sent.answered:,} of {sent.queries:,} queries answered in {sent.seconds:,.0f} s")
    if not numbers.sort().equals(pl.int_range(sent.queries, eager=True), check_names=False):
        yield "a query was lost or doubled"
    share = (pl.col("timeNs") - sent.start_ns) / (sent.seconds * SECOND)
    second, last = (samples.filter(share.is_between(n / 4, (n + 1) / 4, "left")) for n in (1, 3))
    if unseen := WATCHED - set(last["program"]):
        yield f"the memory of {', '.join(unseen)} was not read"
    yield from growth("second and last quarter", second, last)
    peak = samples.filter(share > 1, program="pqdns").select(pl.max("megabytes")).item()
    took = samples.filter(share > 1).select(pl.max("timeNs") - pl.min("timeNs")).item() / SECOND
    print(f"reading and storing it took {took:.0f} s, in {peak:.0f} MB")


def checksums(runs: Path) -> dict[Path, int]:
    """Of every file of the rounds that are stored."""
    return {file: files.crc32(file) for own in finished(runs) for file in own.parent.glob("*.*")}


def matrix(folder: Path, cells: int) -> Iterator[str]:
    axes = {
        "algorithm": ["ecdsa-p256", "ed25519", "falcon-512", "ml-dsa-44", "ml-dsa-65"],
        "transport": ["native", "tcp-fresh", "arrf", "turbodns"],
        "network.sld.delay": [f"{10_000 + 100 * n}us" for n in range(cells // 20)],
    }
    scenario = {"name": "many", "workload": {"queries": QUERIES}, "matrix": axes}
    runs, lives = folder / "runs", []
    kept: dict[Path, int] = {}
    command: list[str | Path] = ["run", written(folder, scenario)]
    for life in range(KILLS + 1):
        # The last is left to end by itself.
        enough = cells * (life + 1) // (KILLS + 1) + (life == KILLS)
        lives.append((yield from watch(runs, *command, kill=enough.__le__)))
        run, now = only_run(runs), checksums(runs)
        print(f"{len(finished(runs)):,} cells are stored, and the run is {run.manifest.state}")
        if (run.manifest.state == "done") != (life == KILLS):
            yield f"the run is {run.manifest.state} after {life + 1} starts"
        # A killed round's programs may still have been writing their logs.
        if any(now.get(file) != crc for file, crc in kept.items() if file.suffix != ".log"):
            yield "a stored round has changed"
        kept, command = now, ["rerun", run.folder, "--resume"]

    whole = [
        cell
        for cell, own in run.trials.items()
        if [trial.status for trial in own] == ["ok"] and len(run.table("queries", cell)) == QUERIES
    ]
    if len(whole) != cells:
        yield f"{cells - len(whole)} cells were lost, doubled or not ok"
    # The nodes' memory is that of one batch of cells, whose size varies.
    ours = [samples.filter(program="pqdns") for samples in lives]
    peak = ours[-1].select(pl.max("megabytes")).item()
    print(f"summing up and plotting them all took {peak:.0f} MB")
    ours[-1] = ours[-1].filter(pl.col("rounds") < cells)
    early = pl.col("rounds") <= (pl.min("rounds") + pl.max("rounds")) / 2
    for number, own in enumerate(ours, 1):
        yield from growth(f"halves of start {number}", own.filter(early), own.filter(~early))
    yield from growth("first and last resumption", ours[1], ours[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trial", choices=["replay", "matrix"])
    parser.add_argument("--seconds", type=int, default=7200)
    parser.add_argument("--rate", type=int, default=200, help="queries a second")
    parser.add_argument("--cells", type=int, default=1000, help="a multiple of 20")
    parser.add_argument("--keep", type=Path, help="an empty folder, in which the run stays")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = options.keep or Path(name)
        faults = list(
            replay(folder, options.seconds, options.rate)
            if options.trial == "replay"
            else matrix(folder, options.cells)
        )
    print("\n".join(faults) or "Memory was flat, and nothing was lost or doubled.")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
