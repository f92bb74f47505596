"""Talks to control sockets. The sidecar's and the link emulator's take a JSON line each way."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from pqdns.errors import Failure, describe
from pqdns.nodes.host import MAX_LINE, Program

REPLY_SECONDS = 30


@asynccontextmanager
async def connection(
    name: str, socket: Path
) -> AsyncIterator[tuple[asyncio.StreamReader, asyncio.StreamWriter]]:
    try:
        async with asyncio.timeout(REPLY_SECONDS):
            reader, writer = await asyncio.open_unix_connection(socket, limit=MAX_LINE)
            try:
                yield reader, writer
            finally:
                writer.close()
    except TimeoutError:
        raise Failure(f"{name} did not answer in {REPLY_SECONDS} s") from None
    except asyncio.IncompleteReadError:
        raise Failure(f"{name} hung up without answering") from None
    except OSError as error:
        raise Failure(f"{name} stopped answering: {describe(error)}") from None


async def request(program: Program, socket: Path, command: str, **fields: Any) -> dict[str, Any]:
    async with connection(program.name, socket) as (reader, writer):
        writer.write(json.dumps({"command": command, **fields}).encode() + b"\n")
        reply: dict[str, Any] = json.loads(await reader.readuntil())
    if "error" in reply:
        raise Failure(f"{program.name} refused `{command}`: {reply['error']}")
    return reply


def trace_since(trace: Path, start: int) -> bytes:
    """The header of the emulator's trace, and its whole rows from the byte `start` on."""
    with trace.open("rb") as file:
        header = file.readline()
        file.seek(max(start, len(header)))
        rows = file.read()
    return header + rows[: rows.rfind(b"\n") + 1]
