"""An authoritative server: the chosen software with its zones, and maybe a sidecar."""

import asyncio
from dataclasses import replace
from pathlib import Path

from pqdns.host import Host
from pqdns.node import routing, streams
from pqdns.node.addresses import ANY_ADDRESS, DNS_PORT, Addresses, endpoint
from pqdns.node.primary import Primary
from pqdns.node.sidecar import Sidecar
from pqdns.plan import costly
from pqdns.plan.cell import Plan
from pqdns.scenario.units import SECOND
from pqdns.scenario.workload import MAX_RATE
from pqdns.software.drivers import ServerDriver, ServerSetup
from pqdns.transports import TRANSPORTS

_BEHIND_SIDECAR = ("127.0.0.1", 5353)
#: A connection counts as idle while its handshake or its answer is on a slow link.
_LEAST_IDLE_SECONDS = 10


async def start(
    host: Host, plan: Plan, addresses: Addresses
) -> tuple[ServerDriver, ServerSetup, str, Sidecar | None, Primary | None]:
    """Also returns where the server itself listens."""
    node = host.name
    transport = plan.topology.nodes[node].sidecar
    settings = plan.settings
    if zone := plan.zone_on(node):
        records = await asyncio.to_thread(zone.address_records, addresses)
        host.link("body", zone.body)
        (host.scratch / "zone").write_text(f"$INCLUDE body\n{records}")
    signer = plan.traffic_signer
    many = await asyncio.to_thread(signer.zones_of, node, addresses) if signer else None

    software, own = settings.server_driver(node), addresses[node]
    public = own
    if node in plan.topology.shared_nodes():
        if transport or software.any_address:
            public = ANY_ADDRESS[plan.topology.ip]
        else:
            await routing.forward_prefix(host, plan.topology.ip, own)
    address, port = _BEHIND_SIDECAR if transport else (public, DNS_PORT)
    full = settings.zones.answers == "full"
    origin = zone.origin if zone else None
    setup = ServerSetup(address, port, origin, many, settings.max_udp_size, full)
    if plan.costly and node == costly.NODE:
        setup = replace(setup, costly=await asyncio.to_thread(plan.costly.write, host.scratch))
    row, idle = TRANSPORTS[settings.transport], settings.streams.idle
    if row.stream and idle is not None:
        # The resolver closes first.
        setup = replace(setup, idle_seconds=max(idle // SECOND + 2, _LEAST_IDLE_SECONDS))
    if row.is_encrypted and not transport and settings.sidecar.side != "resolver":
        setup = replace(setup, certificate=await streams.certificate(host, settings))
    if streams.uses_fast_open(settings):
        await streams.allow_fast_open(host)
    direct = (address if transport else own, port)
    if primary := await Primary.start(host, plan, setup.zone_files(host), direct):
        setup = replace(setup, secondary=primary.secondary)
    driver = await software.start(host, setup)
    if primary:
        await primary.transferred(driver.program)

    sidecar = None
    if transport:
        options = ["--listen", endpoint(public), "--upstream", endpoint(address, port)]
        options += ["--max-udp-size", str(settings.max_udp_size)]
        # The default guards against floods. Here it would turn a fast ramp into plain TCP.
        options += ["--handshake-rate", str(MAX_RATE)]
        # With full answers, none is made to fit by leaving records out.
        options += ["--whole-answers"] * full + ["--sigtag"] * settings.uses_sigtag()
        if row.stream:
            options += [
                f"--{key}={value}" for key, value in streams.server_options(settings).items()
            ]
        sidecar = await Sidecar.start(host, "server", transport, options, settings.sidecar.guard)
    return driver, setup, endpoint(*direct), sidecar, primary


async def restart(driver: ServerDriver, setup: ServerSetup, body: Path) -> ServerDriver:
    """With this file as its whole zone."""
    host, log = driver.host, driver.program.log
    await host.stop(driver.program)
    # A driver tells from the log that its program is ready.
    log.replace(log.with_suffix(".before.log"))
    (host.scratch / "zone").write_text(f"$INCLUDE {body.name}\n")
    return await driver.start(host, setup)
