"""How long the service takes to list 1,000 runs, and to compare runs of 1,000,000 queries.

Each is set beside the library doing the same from nothing, as the command does.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from pqdns.runs import layout
from pqdns.runs.reader import open_run, read_record
from pqdns.runs.records import Trial
from pqdns.runs.writer import save_record

RUNS = 1_000
ROWS = 1_000_000
LIST_TARGET, COMPARE_TARGET = 0.2, 1.0
PQDNS = [sys.executable, "-m", "pqdns"]


def measured(runs: Path) -> Path:
    """The demo, briefly: nine cells, three rounds."""
    argv = [*PQDNS, "run", "demo", "--set", "workload.queries=2", "--runs", str(runs), "--json"]
    done = subprocess.run(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    return Path(json.loads(done.stdout)["path"])


def copy(run: Path, target: Path) -> Path:
    """Without the programs' logs, which no view reads."""
    others = shutil.ignore_patterns("client", "resolver", "root", "tld", "sld", "network")
    return Path(shutil.copytree(run, target, ignore=others))


def inflate(run: Path, rows: int, seed: int) -> None:
    """Gives it that many queries in all, with names and times that differ."""
    chance = np.random.default_rng(seed)
    files = sorted(run.glob("cells/*/*/queries.parquet"))
    each = -(-rows // len(files))
    for file in files:
        real = pl.read_parquet(file)
        real.sample(each, with_replacement=True, seed=seed).with_columns(
            query=pl.int_range(each, dtype=pl.Int32),
            name=pl.format("host{}.example.", pl.Series(chance.integers(10**6, size=each))),
            startNs=pl.col("startNs") + pl.int_range(each) * 10**6,
            latencyMs=pl.col("latencyMs") * pl.Series(chance.lognormal(0, 0.5, each)),
        ).write_parquet(file)
        trial = read_record(Trial, file.with_name(layout.TRIAL))
        trial.checksums["queries"] = zlib.crc32(file.read_bytes())
        save_record(file.with_name(layout.TRIAL), trial)


@contextmanager
def served(runs: Path) -> Iterator[Callable[[str], bytes]]:
    argv = [*PQDNS, "serve", "--port", "0", "--runs", str(runs)]
    with subprocess.Popen(argv, stderr=subprocess.PIPE, text=True) as service:
        assert service.stderr
        [url] = re.findall(r"http://\S+", service.stderr.readline())
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        try:
            direct.open(url + "healthz").read()
            yield lambda path: bytes(direct.open(f"{url}api/{path}").read())
        finally:
            service.terminate()


def seconds(work: Callable[[], object], times: int = 1) -> float:
    taken = []
    for _ in range(times):
        began = time.perf_counter()
        work()
        taken.append(time.perf_counter() - began)
    return median(taken)


def report(what: str, ours: float, baseline: str, theirs: float, target: float) -> bool:
    verdict = "met" if ours < target else "MISSED"
    print(f"{what}: {ours * 1000:.0f} ms, {ours / theirs:.3f} of {baseline} ({theirs:.2f} s)")
    print(f"  the target of {target * 1000:.0f} ms is {verdict}")
    return ours < target


def listing(run: Path, runs: Path) -> bool:
    for n in range(RUNS):
        copy(run, runs / f"{run.name}-{n}")
    opened = seconds(lambda: [open_run(f.parent) for f in runs.glob(f"*/{layout.MANIFEST}")])
    with served(runs) as get:
        first = seconds(lambda: get("runs"))
        while not (runs / ".service/summaries.json").exists():
            time.sleep(0.2)
    with served(runs) as get:
        restarted = seconds(lambda: get("runs"))
        later = seconds(lambda: get("runs"), 9)
        assert [run["state"] for run in json.loads(get("runs"))] == ["done"] * RUNS
    met = report(f"listing {RUNS:,} runs", later, "opening each", opened, LIST_TARGET)
    print(
        f"  {restarted * 1000:.0f} ms after a restart; {first * 1000:.0f} ms if all are new to it"
    )
    return met


def comparing(run: Path, runs: Path) -> bool:
    for seed, name in enumerate("ab"):
        inflate(copy(run, runs / name), ROWS // 2, seed)
    argv = [*PQDNS, "compare", "a", "b", "--runs", str(runs), "--json"]
    command = seconds(lambda: subprocess.run(argv, stdout=subprocess.DEVNULL, check=True))
    paths = ["compare?run=a&run=b", "runs/a/distributions", "runs/b/distributions"]
    with served(runs) as get:
        first = seconds(lambda: [get(path) for path in paths])
        later = seconds(lambda: [get(path) for path in paths], 5)
        bodies = [get(path) for path in paths]
    rows = sum(cell["queries"] for run in json.loads(bodies[0])["runs"] for cell in run["cells"])
    what = f"comparing {rows:,} queries, with their curves"
    met = report(what, later, "`pqdns compare`", command, COMPARE_TARGET)
    print(f"  {first * 1000:.0f} ms the first time; {sum(map(len, bodies)) // 1000} kB in all")
    return met


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        run = Path(sys.argv[1]) if sys.argv[1:] else measured(Path(folder))
        met = [listing(run, Path(folder, "many")), comparing(run, Path(folder, "large"))]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
