"""Keeps the signer's work between runs, under the hash of everything that went into it."""

import hashlib
import json
import os
import shutil
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from pqdns import files, native
from pqdns.files import digest
from pqdns.plan.zones import signer
from pqdns.plan.zones.signer import DAY, Job, OnProgress

# Signatures start on a fixed grid, so that a zone signed yesterday is the same job today.
PERIOD = 30 * DAY
VALIDITY = 3 * PERIOD
#: A server's share of some traffic can take gigabytes, so it is kept only this long unused.
FOLDER_LIFE = 2 * DAY
#: The jobs in one call of the signer, which holds them all in memory.
BATCH = 10_000
_DIGEST = "sha256"


def validity() -> Job:
    start = int(time.time()) // PERIOD * PERIOD
    return {"inception": start - DAY, "expiration": start + VALIDITY}


def _digest_of_one(result: Job, zone: Path | None) -> str:
    return hashlib.sha256(json.dumps([result, zone and digest(zone)]).encode()).hexdigest()


def _digest_of_many(folder: Path, count: int) -> bytes:
    each = (digest(folder / f"{n}.zone") for n in range(count))
    return hashlib.sha256("".join(each).encode()).hexdigest().encode()


def _stamp(folder: Path, count: int) -> int:
    """Changes when a zone is written to or replaced."""
    each = ((folder / f"{n}.zone").stat() for n in range(count))
    return hash(tuple((own.st_ino, own.st_size, own.st_mtime_ns) for own in each))


def _after(earlier: int, total: int, on_progress: OnProgress) -> OnProgress:
    return lambda done, _: on_progress(earlier + done, total)


class ZoneCache:
    """What no longer matches the digest that was kept with it is signed again."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._signer = digest(native.path(native.SIGNER))
        # Making a TLD's job asks for its children's keys.
        self._lock = threading.RLock()
        #: By a digest of its job: the folder and number of each zone that `write_many` has given.
        self._given: dict[bytes, tuple[Path, int]] = {}
        #: Of each folder whose digest has been checked. Every round would read gigabytes again.
        self._stamps: dict[Path, int] = {}
        files.sweep(folder)
        for file in folder.glob("pqdns-*"):
            with suppress(OSError):
                age = time.time() - file.stat().st_mtime
                if file.is_dir() and age > FOLDER_LIFE:
                    shutil.rmtree(file)
                elif age > VALIDITY:
                    file.unlink()

    def keep_text(self, text: str) -> Path:
        """Named for its content, so that a job that names it names the content too."""
        file = self._folder / f"pqdns-{hashlib.sha256(text.encode()).hexdigest()}.zone"
        files.write(file, text.encode())
        return file

    def keep_unsigned(self, file: Path, origin: str) -> Path:
        """A user's zone and the files that it includes as one, named as by `keep_text`."""
        with files.drafts(self._folder) as drafts:
            job = {"file": str(file), "origin": origin, "output": str(drafts / "zone"), "keys": []}
            signer.call("sign", job | {"keepSigning": True})
            return (drafts / "zone").replace(self._folder / f"pqdns-{digest(drafts / 'zone')}.zone")

    def ask(self, command: str, job: Job) -> Job:
        """The result of a job that writes no zone."""
        return self._run(command, job, writes=False, on_progress=None)[0]

    def write(self, command: str, job: Job, on_progress: OnProgress | None = None) -> Path:
        """The zone file that a job writes."""
        return self._run(command, job, writes=True, on_progress=on_progress)[1]

    def write_many(
        self, count: int, job: Callable[[int], Job], on_progress: OnProgress | None = None
    ) -> Path:
        """A folder with the zone of the nth `sign` job as `n.zone`. Progress counts zones.

        A zone that it has given before, to another node or cell, is linked and not signed again.
        """
        job = lru_cache(BATCH)(job)
        digests = [hashlib.sha256(json.dumps(job(n)).encode()).digest() for n in range(count)]
        whole = hashlib.sha256(b"".join(digests)).hexdigest()
        folder = self._folder / f"pqdns-{self._key('sign-many', whole)}"
        with self._lock:
            if not self.still_has(folder, count):
                self._fill(folder, digests, job, on_progress)
            self._given.update((own, (folder, n)) for n, own in enumerate(digests))
        return folder

    def still_has(self, folder: Path, count: int) -> bool:
        """Whether a folder from `write_many` is as it was written. Asking counts as using it."""
        with suppress(OSError):
            stamp = _stamp(folder, count)
            unchanged = stamp == self._stamps.get(folder)
            if unchanged or (folder / _DIGEST).read_bytes() == _digest_of_many(folder, count):
                self._stamps[folder] = stamp
                os.utime(folder)
                return True
            # Other folders may have links to the zone that changed.
            self._given.clear()
        return False

    def _fill(
        self,
        folder: Path,
        digests: list[bytes],
        job: Callable[[int], Job],
        on_progress: OnProgress | None,
    ) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        with files.drafts(self._folder) as drafts:
            (draft := drafts / "zones").mkdir()
            new = [n for n, own in enumerate(digests) if not self._link(own, f"{draft}/{n}.zone")]
            for start in range(0, len(new), BATCH):
                batch = new[start : start + BATCH]
                placed = [job(n) | {"output": f"{draft}/{n}.zone"} for n in batch]
                shown = on_progress and _after(start, len(new), on_progress)
                signer.call("sign-many", {"jobs": placed}, shown)
            self._stamps[folder] = _stamp(draft, len(digests))
            files.write(draft / _DIGEST, _digest_of_many(draft, len(digests)))
            # It fails if another process signed the same zones meanwhile.
            with suppress(OSError):
                draft.rename(folder)

    def _link(self, job: bytes, name: str) -> bool:
        with suppress(KeyError, OSError):
            folder, number = self._given[job]
            os.link(f"{folder}/{number}.zone", name)
            return True
        return False

    def _key(self, command: str, job: object) -> str:
        return hashlib.sha256(json.dumps([self._signer, command, job]).encode()).hexdigest()

    def _run(
        self, command: str, job: Job, writes: bool, on_progress: OnProgress | None
    ) -> tuple[Job, Path]:
        key = self._key(command, job)
        entry, zone = (self._folder / f"pqdns-{key}.{kind}" for kind in ("json", "zone"))
        with self._lock:
            with suppress(OSError, ValueError, KeyError, TypeError):
                kept = json.loads(entry.read_text())
                if kept["sha256"] == _digest_of_one(kept["result"], zone if writes else None):
                    return kept["result"], zone
            with files.drafts(self._folder) as drafts:
                output = {"output": str(drafts / "zone")} if writes else {}
                result = signer.call(command, job | output, on_progress)
                sha256 = _digest_of_one(result, drafts / "zone" if writes else None)
                if writes:
                    (drafts / "zone").replace(zone)
            files.write(entry, json.dumps({"result": result, "sha256": sha256}).encode())
            return result, zone
