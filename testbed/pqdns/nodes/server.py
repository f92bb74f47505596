"""An authoritative server: Knot DNS with its zones, behind a sidecar if the transport has one."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pqdns import native, system
from pqdns.errors import Failure
from pqdns.nodes import config, probe
from pqdns.nodes.addresses import DNS_PORT, Addresses, endpoint
from pqdns.nodes.host import Host
from pqdns.nodes.probe import Reply
from pqdns.nodes.sidecar import Sidecar
from pqdns.plan.cell import Plan
from pqdns.plan.questions import Question
from pqdns.scenario.network import Peer
from pqdns.scenario.workload import MAX_RATE
from pqdns.scenario.zones import LEVELS
from pqdns.transports import KNOTD_MAX_UDP_SIZE

_BEHIND_SIDECAR = ("127.0.0.1", 5353)
# knotd takes no lower limit of its own, but keeps to a lower one in the query.
_LEAST_UDP_LIMIT = 1220


async def start_knotd(
    host: Host,
    listen: tuple[str, int],
    origin: str | None,
    many: tuple[list[str], Path] | None,
    max_udp_size: int,
    full: bool = False,
    cookies: bool = False,
) -> None:
    """Serves `origin` from the scratch file `zone`, and `many` from a forest's signer."""
    if many:
        host.link("traffic", many[1])
        config.write(host.scratch, "traffic.conf", origins=many[0])
    file = config.write(
        host.folder,
        "knot.conf",
        address=listen[0],
        port=listen[1],
        origin=origin,
        traffic=many is not None,
        max_udp_size=max_udp_size,
        cookies=cookies,
        module=full and host.link("full.so", native.path(native.FULL_ANSWERS)),
    )
    knotd = await host.start("knotd", [system.program("knotd"), "--config", file])
    await knotd.logged("server started")
    log = knotd.log.read_text(errors="replace")
    if errors := [line for line in log.splitlines() if "error: " in line]:
        raise Failure(f"{knotd.name} could not serve a zone: {errors[0]}")


@dataclass
class Server:
    host: Host
    #: Where knotd itself listens.
    knotd: str
    sidecar: Sidecar | None

    @classmethod
    async def start(cls, host: Host, plan: Plan, node: Peer, addresses: Addresses) -> Self:
        settings = plan.settings
        zone = next((plan.zones[level] for level in LEVELS if level == node), None)
        if zone:
            records = await asyncio.to_thread(zone.address_records, addresses)
            host.link("body", zone.body)
            (host.scratch / "zone").write_text(f"$INCLUDE body\n{records}")
        signer = plan.forest_signer
        many = await asyncio.to_thread(signer.zones_of, node, addresses) if signer else None

        address, port = _BEHIND_SIDECAR if plan.server_sidecar else (addresses[node], DNS_PORT)
        full = settings.zones.answers == "full"
        udp_size = min(max(settings.max_udp_size, _LEAST_UDP_LIMIT), KNOTD_MAX_UDP_SIZE)
        await start_knotd(
            host, (address, port), zone.origin if zone else None, many, udp_size, full
        )

        sidecar = None
        if plan.server_sidecar:
            options = [
                "--listen",
                endpoint(addresses[node]),
                "--upstream",
                endpoint(address, port),
            ]
            options += ["--max-udp-size", str(settings.max_udp_size)]
            # The default guards against floods. Here it would turn a fast ramp into plain TCP.
            options += ["--handshake-rate", str(MAX_RATE)]
            # As the module does: with full answers, none is made to fit by leaving records out.
            options += ["--whole-answers"] * full
            sidecar = await Sidecar.start(
                host, "server", plan.server_sidecar, options, settings.sidecar.guard
            )
        return cls(host, endpoint(address, port), sidecar)

    async def ask(self, questions: Sequence[Question]) -> list[Reply]:
        """Asks knotd itself, over TCP and for signatures too."""
        asked = probe.replies(self.host, self.knotd, questions, None, tcp=True, dnssecOk=True)
        return [reply async for reply in asked]
