"""Unpacks a folder that another machine packed, trusting nothing in it."""

import gzip
import shutil
import tarfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO

from pqdns.errors import InputError, quoted

MIB = 2**20
MAX_DEPTH = 16
#: tarfile holds a member's extended header in memory, whatever size it claims.
_MAX_READ = MIB


@dataclass(frozen=True)
class Limits:
    unpacked_bytes: int
    members: int


class _Bounded(gzip.GzipFile):
    left = 0

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _MAX_READ:
            raise InputError("the archive has an oversized header")
        data = super().read(size)
        self.left -= len(data)
        if self.left < 0:
            raise InputError("the archive is too large when unpacked")
        return data


def unpack(packed: IO[bytes], folder: Path, limits: Limits) -> None:
    """A .tar.gz of plain files and folders, into an empty folder. Modes and owners are ignored."""
    try:
        with _Bounded(fileobj=packed, mode="rb") as stream:
            stream.left = limits.unpacked_bytes
            with tarfile.open(fileobj=stream, mode="r:") as archive:
                for count, member in enumerate(archive, 1):
                    if count > limits.members:
                        raise InputError(f"the archive has over {limits.members:,} files")
                    _write(archive, member, folder)
            # The checksum is at the very end.
            while stream.read(_MAX_READ):
                pass
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError, RecursionError):
        raise InputError(
            "the archive is not a whole .tar.gz: it is another kind of file, damaged or cut short"
        ) from None


def _write(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    name, shown = PurePosixPath(member.name), quoted(member.name)
    if name.is_absolute() or ".." in name.parts:
        raise InputError(f"the archive's {shown} is outside its folder")
    if len(name.parts) > MAX_DEPTH or len(member.name) > 255 or not member.name.isprintable():
        raise InputError(f"the archive's {shown} is not a usable name")
    if not (member.isdir() or (member.isreg() and not member.issparse())):
        raise InputError(f"the archive's {shown} is not a plain file or folder")
    target = folder / name
    try:
        (target if member.isdir() else target.parent).mkdir(parents=True, exist_ok=True)
        if source := archive.extractfile(member):
            with target.open("xb") as copy:
                shutil.copyfileobj(source, copy)
    except (FileExistsError, NotADirectoryError):
        raise InputError(f"the archive holds {shown} twice") from None
