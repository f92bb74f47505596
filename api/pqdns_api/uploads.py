"""The store of zones and traffic, with a note beside each of what it is."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from fastapi import HTTPException
from pydantic import Field, ValidationError

from pqdns.errors import BadInput, quoted
from pqdns.runs.records import Record
from pqdns.runs.writer import save_record
from pqdns.scenario.inputs import STORE, STORE_ID
from pqdns.traffic import importing, packing
from pqdns.traffic.folder import Summary, Traffic
from pqdns.zones import outline, store
from pqdns.zones.cache import ZoneCache, default_folder, digest
from pqdns_api.config import LIMITS
from pqdns_api.refusals import not_found


class Upload(Record):
    id: str
    #: What a scenario calls it.
    reference: str
    kind: Literal["zone", "traffic"]
    name: str
    bytes: int
    created: datetime
    #: A zone's.
    origin: str | None = None
    traffic: Summary | None = None
    warnings: list[str] = Field(default_factory=list)


class Uploads:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def _files(self) -> list[Path]:
        return [file for file in self._folder.glob("*") if STORE_ID.fullmatch(file.name)]

    def all(self) -> list[Upload]:
        """Newest first, with those that `pqdns upload` stored."""
        found = []
        for file in self._files():
            with suppress(OSError):
                found.append(self._about(file.name))
        return sorted(found, key=lambda upload: upload.created, reverse=True)

    def traffic(self) -> dict[str, Summary]:
        return {upload.reference: upload.traffic for upload in self.all() if upload.traffic}

    def _about(self, store_id: str) -> Upload:
        try:
            return Upload.model_validate_json((self._folder / f"{store_id}.json").read_bytes())
        except (OSError, ValidationError):
            return self._describe(store_id, store_id[:12])

    def _describe(self, store_id: str, name: str, **facts: Any) -> Upload:
        file = self._folder / store_id
        return Upload(
            id=store_id,
            reference=STORE + store_id,
            kind="traffic" if packing.is_packed(file) else "zone",
            name=name,
            bytes=file.stat().st_size,
            created=datetime.fromtimestamp(file.stat().st_mtime, UTC),
            **facts,
        )

    def _note(self, store_id: str, name: str, **facts: Any) -> Upload:
        upload = self._describe(store_id, name, **facts)
        save_record(self._folder / f"{store_id}.json", upload)
        return upload

    def _make_sure_of_room(self) -> None:
        if sum(upload.bytes for upload in self.all()) >= LIMITS.store_bytes:
            size = LIMITS.store_bytes // 2**30
            raise HTTPException(413, f"the store holds {size} GiB already; delete some uploads")

    def add_zone(self, file: Path, name: str, origin: str | None, _scratch: Path) -> Upload:
        self._make_sure_of_room()
        try:
            zone = outline.of_file(file, origin, ZoneCache(default_folder()), uploaded=True)
        except BadInput as error:
            raise BadInput(str(error).replace(str(file), name)) from None
        warnings = [warning.replace(str(file), name) for warning in zone.warnings]
        store_id = _keep(zone.file, self._folder)
        return self._note(store_id, name, origin=zone.origin, warnings=warnings)

    def add_traffic(self, file: Path, name: str, options: importing.Options) -> Upload:
        self._make_sure_of_room()
        try:
            store_id, summary = importing.import_to_store(file, self._folder, options, name)
        except BadInput as error:
            raise BadInput(str(error).replace(str(file), name)) from None
        return self._note(store_id, name, traffic=summary, warnings=summary.warnings)

    def add_imported(self, traffic: Traffic, name: str, scratch: Path) -> Upload:
        self._make_sure_of_room()
        packing.pack(traffic, packed := scratch / "packed")
        return self._note(_keep(packed, self._folder), name, traffic=traffic.summary)

    def delete(self, store_id: str) -> None:
        if not (STORE_ID.fullmatch(store_id) and (self._folder / store_id).exists()):
            raise not_found(f"there is no upload {quoted(store_id)}")
        for name in (store_id, f"{store_id}.json"):
            (self._folder / name).unlink(missing_ok=True)


def _keep(file: Path, folder: Path) -> str:
    store_id = digest(file)
    with file.open("rb") as content:
        store.keep(content, folder, store_id)
    return store_id
