"""Finding the programs that pqdns runs, and keeping their samples."""

import asyncio
import errno
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from pqdns import jobs, native, processes
from pqdns.errors import Failure
from pqdns.host import Host
from pqdns.node import resources
from pqdns.node.resources import Series


def test_a_child_is_found_whichever_thread_started_it():
    with ThreadPoolExecutor(1) as thread:
        started = thread.submit(subprocess.Popen, ["cat"], stdin=subprocess.PIPE)
        with started.result() as child:
            assert child.pid in processes.family(os.getpid())


def test_a_long_rounds_samples_come_back_whole_and_leave_no_file(tmp_path):
    rows = [[2**62 + n, "sld", "knotd", n, None, 4096] for n in range(10_000)]
    series = Series(tmp_path)
    for row in rows:
        series.add(row)
    assert (series.read(), list(tmp_path.iterdir())) == (rows, [])


def test_samples_that_could_not_be_kept_fail_the_round(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    async def story():
        sampler = resources.Sampler(Host("sld", tmp_path, tmp_path, []))
        await sampler.start()
        with monkeypatch.context() as briefly:
            briefly.setattr(Series, "add", full)
            await asyncio.sleep(2 * resources.INTERVAL_SECONDS)
        await sampler.stop()

    with pytest.raises(OSError, match="No space"):
        asyncio.run(story())


def test_a_program_that_the_demo_did_not_build_is_named_with_the_remedy(tmp_path, monkeypatch):
    monkeypatch.setattr(native, "PACKAGED", tmp_path)
    monkeypatch.delenv("PQDNS_NATIVE", raising=False)
    with pytest.raises(Failure, match=r"pqdns-traffic is not built.*make setup"):
        jobs.call(native.TRAFFIC, "import", {})
