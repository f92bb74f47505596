"""For trials of a limit: caps on memory and time, a clock that jumps, and inputs of exact sizes."""

import gzip
import io
import re
import resource
import shutil
import signal
import tarfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path

import pytest

from pqdns.errors import InputError

MIB, GIB = 2**20, 2**30
CAP_BYTES, CAP_SECONDS = 4 * GIB, 1200

#: Runs a test at its limit, and one step past it.
both_sides = pytest.mark.parametrize("past", [0, 1], ids=["at", "past"])


@pytest.fixture(autouse=True)
def capped():
    """Caps each test of a module that imports it, and the programs that the test starts."""
    before = resource.getrlimit(resource.RLIMIT_DATA)
    # Earlier tests may have left this process with much of the cap mapped.
    held = 1024 * int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    resource.setrlimit(resource.RLIMIT_DATA, (max(CAP_BYTES, held + GIB), before[1]))
    handler = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"over {CAP_SECONDS} s"))
    signal.alarm(CAP_SECONDS)
    yield
    signal.alarm(0)
    signal.signal(signal.SIGALRM, handler)
    resource.setrlimit(resource.RLIMIT_DATA, before)


@pytest.fixture(autouse=True)
def swept(tmp_path, monkeypatch):
    """For modules that write gigabytes, which pytest and the shared cache would keep."""
    monkeypatch.setenv("PQDNS_CACHE", str(tmp_path / "cache"))
    yield
    shutil.rmtree(tmp_path)


def refused_if(past, saying, error=InputError):
    return pytest.raises(error, match=saying) if past else nullcontext()


@dataclass
class Clock:
    """Stands for the module `time`."""

    now: float = 1000.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


def sparse(file, size):
    with file.open("wb") as content:
        content.truncate(size)
    return file


def commented(text, size, mark):
    """Chunks of `text` and then comments, `size` bytes in all."""
    chunk = (mark.ljust(1023, "x") + "\n").encode() * 1024
    whole, rest = divmod(size - len(text), len(chunk))
    return [text.encode(), *[chunk] * whole, chunk[:rest]]


def files_of(folder):
    return {str(f.relative_to(folder)): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


def _tar(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def packing_to(size, files):
    """Chunks of a .tar.gz of `size` bytes. Zeros follow the files, stored as they are."""

    def stored(length):
        return gzip.compress(bytes(length - len(gzip.compress(b"", 0))), 0)

    start, unit = gzip.compress(_tar(files)), 2**14
    whole, rest = divmod(size - len(start) - unit, unit)
    chunks = [start, *[stored(unit)] * whole, stored(unit + rest)]
    assert sum(map(len, chunks)) == size
    return chunks


def unpacking_to(size, files):
    """A .tar.gz of which `size` bytes are read. Of a file's padding, tarfile reads only one."""
    tar = _tar(files)
    skipped = sum(max(-len(data) % tarfile.BLOCKSIZE - 1, 0) for data in files.values())
    whole, rest = divmod(size + skipped - len(tar), MIB)
    return gzip.compress(tar) + gzip.compress(bytes(MIB)) * whole + gzip.compress(bytes(rest))


def with_members(count, files):
    """A .tar.gz of `files`, and enough empty ones to make `count`."""
    return gzip.compress(_tar(files | {f"empty/{n}": b"" for n in range(count - len(files))}), 1)
