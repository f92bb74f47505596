"""Samples each program's CPU time and memory while queries are measured."""

import asyncio
import json
import mmap
import tempfile
import time
import weakref
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pqdns import files, processes
from pqdns.host import Host
from pqdns.scenario.units import MILLISECOND

# A node's pod samples too, and should not have to load Polars.
if TYPE_CHECKING:
    import polars as pl

INTERVAL_SECONDS = 0.5
_UNSAMPLED = ("echo", "cross-traffic", "signer")
#: How often to look whether the programs have gone to sleep, before reading them anyway.
_QUICK_TURNS, _SLOW_TURNS = 4, 20
_IN_MEMORY_BYTES = 1 << 16

Sample = tuple[int, str, str, int, int | None, int]


def sample(node: str, program: str, pid: int) -> Sample:
    """With the processes that it has forked, as NSD does. They share most of their memory."""
    own, *forked = processes.family(pid)
    used = [_used(own)]
    for child in forked:
        with suppress(OSError):
            used.append(_used(child))
    cpu, pages = sum(cpu for cpu, _ in used), max(pages for _, pages in used)
    return time.time_ns(), node, program, cpu, _cpu_wait([own, *forked]), pages * mmap.PAGESIZE


def _used(pid: int) -> tuple[int, int]:
    # The clock that clock_getcpuclockid(3) gives: all threads, to the nanosecond.
    cpu = time.clock_gettime_ns(~pid << 3 | 2)
    return cpu, int(Path(f"/proc/{pid}/statm").read_text().split()[1])


def _cpu_wait(pids: list[int]) -> int | None:
    """How long their threads have been ready to run but without a core, where the kernel says."""
    waits = []
    for thread in (thread for pid in pids for thread in Path(f"/proc/{pid}/task").glob("*")):
        # A thread may end meanwhile, as the one that serves a control socket does.
        with suppress(OSError, IndexError):
            waits.append(int((thread / "schedstat").read_text().split()[1]))
    return sum(waits) if waits else None


def cpu_wait_ms(samples: "pl.DataFrame") -> float | None:
    """The programs' wait for a core, less their own CPU time: that much they cause themselves."""
    import polars as pl

    times = pl.col("cpuWaitNs", "cpuNs")
    each = samples.group_by("node", "program").agg(times.max() - times.min())
    if not each["cpuWaitNs"].count():
        return None
    return max(float(each["cpuWaitNs"].sum()) - float(each["cpuNs"].sum()), 0) / MILLISECOND


def _is_running(pid: int) -> bool:
    for thread in Path(f"/proc/{pid}/task").glob("*"):
        with suppress(OSError):
            if (thread / "stat").read_bytes().rpartition(b") ")[2].startswith(b"R"):
                return True
    return False


class Series:
    """Rows that are taken all through a round. Those of a long one wait on disk."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder))  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def add(self, *rows: Sequence[Any]) -> None:
        with files.naming(self._folder):
            self._file.writelines(json.dumps(row).encode() + b"\n" for row in rows)

    def read(self) -> list[Any]:
        self._file.seek(0)
        return [json.loads(line) for line in self._file]


class Sampler:
    """Takes the rows of `runs.tables.RESOURCES` for one node, from `start` to `stop`."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._pids: dict[str, int] = {}
        self._samples = Series(host.folder)
        #: By program, the CPU time and the wait for a core that pqdns's own commands took.
        self._left_out: dict[str, tuple[int, int]] = {}
        self._task: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    async def start(self) -> None:
        async def repeat() -> None:
            while True:
                await asyncio.sleep(INTERVAL_SECONDS)
                async with self._lock:
                    self._samples.add(*self._now())

        await self.stop()
        own = (p for p in self._host.programs if p.log.stem not in _UNSAMPLED)
        self._pids = {p.log.stem: pid for p in own if (pid := p.pid())}
        self._left_out = dict.fromkeys(self._pids, (0, 0))
        self._samples = Series(self._host.folder)
        self._samples.add(*await self._at_rest())
        self._task = asyncio.create_task(repeat())

    async def stop(self) -> list[Sample]:
        task, self._task = self._task, None
        if task:
            # It ends only if it could not keep its samples.
            if not task.cancel():
                task.result()
            self._samples.add(*await self._at_rest())
        return [tuple(row) for row in self._samples.read()]

    @asynccontextmanager
    async def leaving_out(self) -> AsyncIterator[None]:
        """For a command between two queries. Emptying a cache can cost more than a query does."""
        if self._task is None:
            yield
            return
        async with self._lock:
            before = {row[2]: row for row in await self._at_rest()}
            yield
            for _, _, program, cpu, wait, _ in await self._at_rest():
                (_, _, _, used, waited, _), out = before[program], self._left_out[program]
                self._left_out[program] = out[0] + cpu - used, out[1] + (wait or 0) - (waited or 0)

    async def _at_rest(self) -> list[Sample]:
        """The clock of a process that is running can be a whole tick behind, which is 4 ms."""
        for turn in range(_QUICK_TURNS + _SLOW_TURNS):
            if not any(map(_is_running, self._pids.values())):
                break
            if turn < _QUICK_TURNS:
                time.sleep(0.00005)  # The loop's shortest sleep is 1 ms.
            else:
                await asyncio.sleep(0.001)
        return self._now()

    def _now(self) -> list[Sample]:
        rows = []
        for program, pid in self._pids.items():
            # A program that has died is reported by the round's own checks.
            with suppress(OSError):
                at, node, _, cpu, wait, memory = sample(self._host.name, program, pid)
                used, waited = self._left_out[program]
                rows.append((at, node, program, cpu - used, wait and wait - waited, memory))
        return rows
