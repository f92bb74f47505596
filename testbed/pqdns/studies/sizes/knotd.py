"""Asks a knotd that runs alone in a namespace with no link."""

import struct
import sys
from collections.abc import Sequence
from pathlib import Path

import dns.name
import dns.rdatatype

from pqdns import files
from pqdns.backends.local.namespace import namespace
from pqdns.nodes.server import start_knotd
from pqdns.plan.questions import Question
from pqdns.studies.sizes import exchange
from pqdns.studies.sizes.results import SAFE_UDP
from pqdns.transports import KNOTD_MAX_UDP_SIZE

#: A question, and the size that it advertises over UDP. None is TCP.
Ask = tuple[Question, int | None]

_HEADER = struct.pack("!6H", 0, 0, 1, 0, 0, 1)
_DO = 0x8000


def query(question: Question, udp_size: int | None = None) -> bytes:
    """As a validating resolver sends it: the DO bit, and no EDNS option."""
    name = dns.name.from_text(question.name).to_digestable()
    opt = struct.pack("!BHHIH", 0, dns.rdatatype.OPT, udp_size or SAFE_UDP, _DO, 0)
    return _HEADER + name + struct.pack("!HH", dns.rdatatype.from_text(question.type), 1) + opt


async def replies(zone: Path, origin: str | list[str], asks: Sequence[Ask]) -> list[bytes]:
    """With a list of origins, `zone` is the folder that a forest's signer wrote."""
    one, many = (origin, None) if isinstance(origin, str) else (None, (origin, zone))
    with files.drafts() as folder:
        lines = (f"{'udp' if size else 'tcp'} {query(q, size).hex()}\n" for q, size in asks)
        (folder / "queries").write_text("".join(lines))
        async with namespace("server", folder) as space:
            await space.ip(["link set lo up"])
            space.host.link("zone", zone)
            await start_knotd(space.host, exchange.SERVER, one, many, KNOTD_MAX_UDP_SIZE)
            await space.host.call([sys.executable, "-IS", exchange.__file__, "queries", "replies"])
        with (folder / "replies").open() as file:
            return list(map(bytes.fromhex, file))
