"""Starts a run, or repeats one."""

import asyncio
import json
import os
import threading
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from pqdns import interrupts
from pqdns.analysis.result import Result
from pqdns.errors import Failure, InputError, quoted, unknown
from pqdns.experiment import cluster_run, repeating, runner
from pqdns.experiment.runner import Observer
from pqdns.python_api.stored import PathLike, Run, runs_folder
from pqdns.report.plots import keep_plot
from pqdns.report.progress import Display
from pqdns.runs import reader, transfer, writer
from pqdns.scenario.load import from_text, load
from pqdns.scenario.matrix import Scenario

BackendName = Literal["local", "kubernetes"]
Measured = tuple[reader.Run, Result]


def run(
    scenario: PathLike | Mapping[str, Any],
    *,
    set: Mapping[str, Any] | None = None,
    runs: PathLike | None = None,
    backend: BackendName = "local",
    jobs: int | None = None,
    namespace: str | None = None,
    quiet: bool = False,
) -> Run:
    """Measures every cell of a scenario: a shipped one's name, a YAML file or a dict.

    `set` changes keys or chooses an axis's values, and `jobs` caps the cells side by side.
    After KeyboardInterrupt the finished rounds are stored, as `latest`.
    """
    if not isinstance(set, Mapping | None):
        raise InputError(f'set: {quoted(set)} is no dict, like {{"workload.queries": 10}}')
    sets = [f"{key}={_as_json(value)}" for key, value in (set or {}).items()]
    if isinstance(scenario, Mapping):
        loaded = from_text(_as_json(scenario), sets)
    elif isinstance(scenario, str | os.PathLike):
        loaded = load(os.fspath(scenario), sets)
    else:
        raise InputError(f"{quoted(scenario)} is not a scenario's name, a path or a dict")
    with Display(quiet, live=False) as display:
        return Run(*measure(loaded, runs_folder(runs), display, backend, jobs, namespace))


async def run_async(scenario: PathLike | Mapping[str, Any], **options: Any) -> Run:
    """`run`, leaving the event loop free. Cancelling it ends the run and its programs."""
    requested = threading.Event()

    def work() -> Run | None:
        interrupts.request.set(requested)
        with suppress(KeyboardInterrupt):
            return run(scenario, **options)
        return None

    task = asyncio.ensure_future(asyncio.to_thread(work))
    try:
        done = await asyncio.shield(task)
    except asyncio.CancelledError:
        requested.set()
        await asyncio.wait([task])
        raise
    if done is None:
        raise asyncio.CancelledError
    return done


def rerun(
    stored: PathLike | Run,
    *,
    resume: bool = False,
    trust: bool = False,
    runs: PathLike | None = None,
    jobs: int | None = None,
    quiet: bool = False,
) -> Run:
    """Repeats a run on the zones and traffic inside it, or with `resume` finishes it.

    `trust` lets it load the plug-in or start the program that its scenario names.
    """
    reference = stored.path if isinstance(stored, Run) else stored
    with Display(quiet, live=False) as display:
        return Run(*repeat(os.fspath(reference), runs_folder(runs), display, resume, trust, jobs))


def measure(
    scenario: Scenario,
    runs: Path,
    observer: Observer,
    backend: BackendName = "local",
    jobs: int | None = None,
    namespace: str | None = None,
    reserved: str | None = None,
) -> Measured:
    if backend not in ("local", "kubernetes"):
        raise InputError(unknown("backend", backend, ["local", "kubernetes"]))
    if namespace and backend == "local":
        raise InputError("a namespace is for the kubernetes backend")
    _require_jobs(jobs)
    if backend == "local":
        folder = runner.run(scenario, runs, observer, jobs, reserved)
    elif (fetched := cluster_run.run(scenario, runs, namespace, observer, jobs)) is None:
        raise Failure("interrupted before anything was measured")
    else:
        folder = fetched
    return _plotted(folder, observer)


def repeat(
    reference: str, runs: Path, observer: Observer, resume: bool, trust: bool, jobs: int | None
) -> Measured:
    _require_jobs(jobs)
    original = reader.open_run(transfer.find(reference, runs), keep_rounds=False)
    if resume:
        repeating.require_resumable(original)
    scenario = repeating.scenario_of(original, trust, resume)
    if resume and Path(reference).is_file():
        # An archive is left as it is.
        writer.prepare(runs)
        with Path(reference).open("rb") as packed:
            original = reader.open_run(
                transfer.adopt(packed, runs, transfer.RUN), keep_rounds=False
            )
    folder = runner.run(scenario, runs, observer, jobs, repeats=original, resume=resume)
    return _plotted(folder, observer)


def _plotted(folder: Path, observer: Observer) -> Measured:
    observer.stage("Plotting")
    return keep_plot(folder, observer.say)


def _require_jobs(jobs: object) -> None:
    if jobs is not None and not (isinstance(jobs, int) and jobs >= 1):
        raise InputError(f"jobs: {quoted(jobs)} is not a whole number from 1")


def _as_json(value: object) -> str:
    """Which is YAML too. Notebooks hand over paths, ranges and NumPy's numbers."""

    def plain(other: Any) -> object:
        if isinstance(other, os.PathLike):
            return str(Path(other).absolute())
        if isinstance(other, Mapping):
            return dict(other)
        if isinstance(other, range):
            return list(other)
        if hasattr(other, "tolist"):
            return other.tolist()
        raise InputError(f"{quoted(other)} is not text, a number, a list or a dict")

    try:
        return json.dumps(value, default=plain, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(f"a scenario is plain data: {error}") from None
