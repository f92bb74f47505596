"""A whole run as one .tar.gz, and back."""

import atexit
import os
import tarfile
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import IO

from pqdns import archive, files
from pqdns.errors import InputError, describe
from pqdns.runs import layout, reader, shipped, writer
from pqdns.runs.reader import Run, open_run, read_record
from pqdns.runs.records import Manifest

#: How large a packed round may be, and a packed run.
ROUND = archive.Limits(1024 * archive.MIB, 2_000)
RUN = archive.Limits(65_536 * archive.MIB, 5_000_000)


def pack(folder: Path, packed: IO[bytes]) -> None:
    """It unpacks to one folder, named as the run is."""

    def plain(member: tarfile.TarInfo) -> tarfile.TarInfo | None:
        if member.name.endswith(files.DRAFT_SUFFIX) or not (member.isdir() or member.isreg()):
            return None
        member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
        return member

    with tarfile.open(fileobj=packed, mode="w|gz") as members:
        members.add(folder.resolve(), folder.name, filter=plain)


def adopt(
    packed: IO[bytes],
    runs: Path,
    limits: archive.Limits,
    check: Callable[[Run], None] | None = None,
) -> Path:
    """Stores a packed run that passes `check`. It never replaces one that is there."""
    with files.drafts(runs) as drafts:
        found = _unpacked(packed, drafts, limits)
        try:
            manifest = read_record(Manifest, found / layout.MANIFEST)
            if check:
                check(open_run(found))
        except InputError as error:
            raise InputError(str(error).replace(f"{found}/", "")) from None
        if manifest.state in ("queued", "running"):
            manifest.state, manifest.reason = "failed", "it was copied before it had ended"
        folder = writer.reserve(runs, manifest.name, _named_at(manifest))
        manifest.id = folder.name
        writer.RunWriter(found, manifest).save_manifest()
        found.rename(folder)
        return folder


def find(reference: str, runs: Path) -> Path:
    """`reader.find`, or an archive or a shipped result, unpacked until this process ends."""
    if shipped.is_named(reference):
        reference = str(shipped.archive(reference))
    if not os.path.isfile(reference):  # noqa: PTH113 (never raises)
        if reference == reader.LATEST and not reader.stored_ids(runs) and shipped.archives():
            given = ", ".join(shipped.archives())
            raise InputError(f"{runs} has none yet. These results come with pqdns: {given}")
        return reader.find(reference, runs)
    stack = ExitStack()
    atexit.register(stack.close)
    try:
        return unpacked(Path(reference), stack.enter_context(files.drafts()))
    except (InputError, PermissionError) as error:
        stack.close()
        raise InputError(f"{reference}: {describe(error).removeprefix(f'{reference}: ')}") from None


def unpacked(file: Path, within: Path) -> Path:
    """The run's folder, below an empty one."""
    with file.open("rb") as packed:
        return _unpacked(packed, within, RUN)


def _unpacked(packed: IO[bytes], drafts: Path, limits: archive.Limits) -> Path:
    (draft := drafts / "run").mkdir()
    archive.unpack(packed, draft, limits)
    found = [*draft.glob(layout.MANIFEST)] or [*draft.glob(f"*/{layout.MANIFEST}")]
    if len(found) != 1:
        raise InputError(f"the archive must hold one run: a folder with a {layout.MANIFEST}")
    return found[0].parent


def _named_at(manifest: Manifest) -> datetime:
    """A queued run is named before it is created, and its metrics know it by that id."""
    try:
        return datetime.strptime(manifest.id[:15], "%Y%m%d-%H%M%S")
    except ValueError:
        return manifest.created
