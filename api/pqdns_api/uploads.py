"""The store of zones, traffic and measured paths, with a note beside each of what it is."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import Field, ValidationError

from pqdns import store
from pqdns.cache_folder import default_folder
from pqdns.errors import InputError, quoted
from pqdns.files import digest
from pqdns.plan import paths_file
from pqdns.plan.zones import outline
from pqdns.plan.zones.cache import ZoneCache
from pqdns.runs.records import Record
from pqdns.runs.writer import save_record
from pqdns.scenario.inputs import STORE, STORE_ID
from pqdns.traffic import cache, importing, packing
from pqdns.traffic.folder import Summary
from pqdns_api.config import LIMITS
from pqdns_api.refusals import not_found

#: Marks a file that nobody uploaded: a run's own input, here only while that run is repeated.
_BORROWED = ".borrowed"
#: The importer's messages name its options as the command spells them.
_FLAG = re.compile(r"--(port|server|rate|clients|queries|exponent)\b")


class Upload(Record):
    id: str
    #: What a scenario calls it.
    reference: str
    kind: Literal["zone", "traffic", "paths"]
    name: str
    bytes: int
    created: datetime
    #: A zone's.
    origin: str | None = None
    traffic: Summary | None = None
    #: How many a file of paths holds.
    paths: int | None = None
    warnings: list[str] = Field(default_factory=list)


def _without_flags(message: str) -> str:
    return _FLAG.sub(r"the option “\1”", message)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._borrowing = threading.Lock()

    def file(self, store_id: str, suffix: str = "") -> Path:
        return self._folder / (store_id + suffix)

    def _everything(self) -> list[Upload]:
        found = []
        for file in self._folder.glob("*"):
            with suppress(OSError):
                found += [self._about(file.name)] if STORE_ID.fullmatch(file.name) else []
        return found

    def all(self) -> list[Upload]:
        """Newest first, with those that `pqdns upload` stored."""
        found = (up for up in self._everything() if not self.file(up.id, _BORROWED).exists())
        return sorted(found, key=lambda upload: upload.created, reverse=True)

    def get(self, store_id: str) -> Upload:
        if found := [upload for upload in self.all() if upload.id == store_id]:
            return found[0]
        raise not_found(f"there is no upload {quoted(store_id)}")

    def names_in(self, request: object) -> dict[str, str]:
        """By reference, the name of each upload that a scenario or a study's options name."""
        return {up.reference: up.name for up in self.all() if repr(up.reference) in repr(request)}

    def traffic(self) -> dict[str, Summary]:
        return {up.reference: up.traffic for up in self._everything() if up.traffic}

    def _about(self, store_id: str) -> Upload:
        with suppress(OSError, ValidationError):
            return Upload.model_validate_json(self.file(store_id, ".json").read_bytes())
        # `pqdns upload` writes no note, and only its summary says whether traffic is anonymised.
        if packing.is_packed(self.file(store_id)):
            with suppress(OSError, InputError):
                summary = packing.unpacked(self.file(store_id)).summary
                return self._note(store_id, store_id[:12], traffic=summary)
        return self._describe(store_id, store_id[:12])

    def _describe(self, store_id: str, name: str, **facts: Any) -> Upload:
        file = self.file(store_id)
        kind: Any = (
            "paths" if "paths" in facts else "traffic" if packing.is_packed(file) else "zone"
        )
        return Upload(
            id=store_id,
            reference=STORE + store_id,
            kind=kind,
            name=name,
            bytes=file.stat().st_size,
            created=datetime.fromtimestamp(file.stat().st_mtime, UTC),
            **facts,
        )

    def _note(self, store_id: str, name: str, **facts: Any) -> Upload:
        upload = self._describe(store_id, name, **facts)
        save_record(self.file(store_id, ".json"), upload)
        return upload

    def _added(self, store_id: str, name: str, **facts: Any) -> Upload:
        self.file(store_id, _BORROWED).unlink(missing_ok=True)
        return self._note(store_id, name, **facts)

    def _make_sure_of_room(self) -> None:
        if sum(upload.bytes for upload in self._everything()) >= LIMITS.store_bytes:
            size = LIMITS.store_bytes // 2**30
            raise HTTPException(413, f"the store holds {size} GiB already; delete some uploads")

    def _keep(self, file: Path, store_id: str) -> None:
        with file.open("rb") as content:
            store.keep(content, self._folder, store_id)

    def add_zone(self, file: Path, name: str, origin: str | None) -> Upload:
        self._make_sure_of_room()
        try:
            zone = outline.of_file(file, origin, ZoneCache(default_folder()), uploaded=True)
        except InputError as error:
            raise InputError(str(error).replace(str(file), name)) from None
        warnings = [warning.replace(str(file), name) for warning in zone.warnings]
        self._keep(zone.file, store_id := digest(zone.file))
        return self._added(store_id, name, origin=zone.origin, warnings=warnings)

    def add_paths(self, file: Path, name: str) -> Upload:
        self._make_sure_of_room()
        count = len(paths_file.read(file, name))
        self._keep(file, store_id := digest(file))
        return self._added(store_id, name, paths=count)

    def add_traffic(
        self, files: Mapping[Path, str], name: str, options: importing.Options
    ) -> Upload:
        """`files`, each with its sender's name for it, become one traffic."""
        self._make_sure_of_room()
        paths, names = list(files), list(files.values())
        try:
            store_id, summary = importing.import_to_store(paths, self._folder, options, names)
        except InputError as error:
            raise InputError(_without_flags(str(error))) from None
        warnings = [*map(_without_flags, summary.warnings)]
        return self._added(store_id, name, traffic=summary, warnings=warnings)

    def delete(self, store_id: str) -> None:
        self._remove(self.get(store_id).id)

    def _remove(self, store_id: str) -> None:
        for suffix in ("", ".json", _BORROWED):
            self.file(store_id, suffix).unlink(missing_ok=True)
        # Its unpacked copy has the same names, and is kept under the same digest.
        cache.forget(store_id)

    @contextmanager
    def borrowing(self) -> Iterator[Callable[[Path], str]]:
        """Gives a function from a file to its reference. Queue the job that needs it within."""

        def borrow(file: Path) -> str:
            if not self.file(store_id := digest(file)).exists():
                self._make_sure_of_room()
                self._folder.mkdir(parents=True, exist_ok=True)
                self.file(store_id, _BORROWED).touch()
                self._keep(file, store_id)
            return STORE + store_id

        with self._borrowing:
            yield borrow

    def drop_borrowed(self, is_needed: Callable[[str], object]) -> None:
        """Does nothing while another thread is `borrowing`, which calls this when it is done."""
        if self._borrowing.acquire(blocking=False):
            try:
                for mark in self._folder.glob(f"*{_BORROWED}"):
                    if not is_needed(STORE + mark.stem):
                        with suppress(OSError):
                            self._remove(mark.stem)
            finally:
                self._borrowing.release()
