"""Turns a capture or a list into a traffic folder."""

import ipaddress
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from pqdns import files, jobs, native
from pqdns.errors import BadInput, describe, quoted
from pqdns.scenario.workload import MAX_RATE
from pqdns.traffic.folder import FILES, SUMMARY, Summary, Traffic
from pqdns.traffic.packing import MAX_PACKED_QUERIES, pack
from pqdns.zones import store
from pqdns.zones.cache import digest

MAX_QUERIES = 1_000_000_000
_BOUNDS = {
    "port": (1, 65_535),
    "rate": (0.001, MAX_RATE),
    "clients": (1, 1_000_000),
    "queries": (1, MAX_QUERIES),
    "exponent": (0, 4),
    "seed": (0, 2**64 - 1),
}


@dataclass(frozen=True)
class Options:
    """Those of `pqdns import`."""

    anonymize: bool = False
    servers: tuple[str, ...] = ()
    port: int | None = None
    rate: float | None = None
    clients: int | None = None
    queries: int | None = None
    exponent: float | None = None
    seed: int = 1

    def checked(self) -> jobs.Job:
        for name, (least, most) in _BOUNDS.items():
            value = getattr(self, name)
            if value is not None and not least <= value <= most:
                raise BadInput(f"--{name} must be from {least} to {most:,}")
        return vars(self) | {"servers": [_address(server) for server in self.servers]}


def _address(text: str) -> str:
    try:
        return str(ipaddress.ip_address(text.strip(" []").partition("%")[0]))
    except ValueError:
        raise BadInput(f"--server: {quoted(text)} is not an IP address") from None


def import_file(
    file: Path,
    folder: Path,
    options: Options,
    on_progress: jobs.OnProgress | None = None,
    source: str | None = None,
    max_queries: int = MAX_QUERIES,
) -> Traffic:
    """Earlier traffic in `folder` is replaced, but only once the new one is whole.

    Progress counts bytes of the file, and `source` is what to call it.
    """
    name = (source or file.name).encode(errors="replace").decode()
    job = options.checked() | {"source": name, "maxQueries": max_queries}
    with ExitStack() as stack:
        try:
            descriptor = stack.enter_context(file.open("rb")).fileno()
            _check_destination(file, folder)
            if not folder.exists():
                folder.mkdir(parents=True)
                stack.callback(_remove_if_empty, folder)
            draft = stack.enter_context(files.drafts(folder))
        except OSError as error:
            raise BadInput(describe(error)) from None
        job |= {"descriptor": descriptor, "output": str(draft)}
        jobs.call(native.TRAFFIC, "import", job, on_progress, (descriptor,))
        for part in FILES:
            (draft / part).replace(folder / part)
    return Traffic.open(folder)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def import_to_store(
    file: Path, uploads: Path, options: Options, source: str | None = None
) -> tuple[str, Summary]:
    """The ID of the imported traffic in the store `uploads`, without `store:`."""
    uploads.mkdir(parents=True, exist_ok=True)
    with files.drafts(uploads) as drafts:
        folder = drafts / "traffic"
        traffic = import_file(file, folder, options, source=source, max_queries=MAX_PACKED_QUERIES)
        pack(traffic, packed := drafts / "packed")
        store_id = digest(packed)
        with packed.open("rb") as upload:
            store.keep(upload, uploads, store_id)
    return store_id, traffic.summary


def _check_destination(file: Path, folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise BadInput(f"{folder} is a file; -o names a folder")
    for taken in (folder / name for name in FILES if (folder / name).exists()):
        if file.exists() and taken.samefile(file):
            raise BadInput(f"{file} would be overwritten; choose another folder")
        if not (folder / SUMMARY).exists():
            raise BadInput(f"{taken} exists, and no import made it; choose another folder")
