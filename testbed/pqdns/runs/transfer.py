"""A whole run as one .tar.gz, and back."""

import tarfile
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import IO

from pqdns import archive, files
from pqdns.errors import BadInput
from pqdns.runs import layout, writer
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
        draft = drafts / "run"
        draft.mkdir()
        archive.unpack(packed, draft, limits)
        found = [*draft.glob(layout.MANIFEST)] or [*draft.glob(f"*/{layout.MANIFEST}")]
        if len(found) != 1:
            raise BadInput(f"the archive must hold one run: a folder with a {layout.MANIFEST}")
        try:
            manifest = read_record(Manifest, found[0])
            if check:
                check(open_run(found[0].parent))
        except BadInput as error:
            raise BadInput(str(error).replace(f"{found[0].parent}/", "")) from None
        if manifest.state in ("queued", "running"):
            manifest.state, manifest.reason = "failed", "it was copied before it had ended"
        folder = writer.reserve(runs, manifest.name, _named_at(manifest))
        manifest.id = folder.name
        writer.RunWriter(found[0].parent, manifest).save_manifest()
        found[0].parent.rename(folder)
        return folder


def _named_at(manifest: Manifest) -> datetime:
    """A queued run is named before it is created, and its metrics know it by that id."""
    try:
        return datetime.strptime(manifest.id[:15], "%Y%m%d-%H%M%S")
    except ValueError:
        return manifest.created
