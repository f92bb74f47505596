"""The sidecar beside a resolver or in front of a server."""

import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, Self

from pqdns import control, native
from pqdns.host import SCRATCH, Host, Program
from pqdns.scenario.workload import MAX_RATE
from pqdns.transports import TRANSPORTS

_SOCKET = "sidecar.sock"
_JOURNAL = "journal.csv"
_BATCH_BYTES = 1 << 20


@dataclass
class Sidecar:
    host: Host
    program: Program
    #: Of the questions on its encrypted connections.
    _journal: IO[bytes] | None

    @classmethod
    async def start(
        cls, host: Host, role: str, transport: str, options: list[str], guard: bool
    ) -> Self:
        common = ["--transport", transport, "--control", f"{SCRATCH}/{_SOCKET}"]
        row, file = TRANSPORTS[transport], host.folder / _JOURNAL
        journal = None
        if role == "resolver" and row.is_encrypted:
            common += ["--journal", _JOURNAL]
            file.touch()
            journal = file.open("rb")
        # These only stand in for products with SigTag, larger datagrams or streams, which have no
        # guard.
        if (role, transport) in (("server", "tcp-fresh"), ("resolver", "native")) or row.stream:
            guard = False
        # A cell's few servers stand for many, so the rate limit of one would throttle its replay.
        common += ["--rate-limit", str(MAX_RATE)] if guard else ["--no-guard"]
        try:
            argv: list[str | Path] = [native.path(native.SIDECAR), role, *common, *options]
            program = await host.start("sidecar", argv)
            await program.logged("ready")
        finally:
            # It is on the run's disk, since scratch is memory. With no name it cannot stay behind.
            file.unlink(missing_ok=True)
        started = cls(host, program, journal)
        if journal:
            weakref.finalize(started, journal.close)
        return started

    async def journal(self) -> str:
        """Its next rows, with no header. Empty once there are no more."""
        if self._journal is None:
            return ""
        # That makes it write them out.
        await self.counters()
        if self._journal.tell() == 0:
            self._journal.readline()
        return b"".join(self._journal.readlines(_BATCH_BYTES)).decode()

    async def reset(self) -> None:
        """Forgets all that `disconnect` does, and the zones' ladders and DS records."""
        await self._request("reset")

    async def disconnect(self) -> None:
        """Forgets cookies, tickets, estimates, predictions and connections."""
        await self._request("disconnect")

    async def counters(self) -> dict[str, int]:
        return await self._request("counters")

    async def _request(self, command: str) -> dict[str, Any]:
        return await control.request(self.program, self.host.scratch / _SOCKET, command)
