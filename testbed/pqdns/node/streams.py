"""What a node needs where the transport is a stream: options, a certificate, Fast Open's key."""

import secrets

from pqdns import native
from pqdns.host import Host
from pqdns.scenario.settings import Settings
from pqdns.scenario.units import MILLISECOND
from pqdns.transports import TRANSPORTS

_CERTIFICATE = "certificate.pem"
#: For clients, for servers, and on every listener whether or not its program asks.
_FAST_OPEN_EVERYWHERE = 0x403


def uses_fast_open(settings: Settings) -> bool:
    return TRANSPORTS[settings.transport].stream == "fast-open"


async def allow_fast_open(host: Host) -> None:
    """A listener gets it when it opens."""
    await _set(host, "tcp_fastopen", str(_FAST_OPEN_EVERYWHERE))


async def revoke_fast_open_cookies(host: Host) -> None:
    """Only the machine's root could make the resolver's kernel forget them."""
    key = "-".join(secrets.token_hex(4) for _ in range(4))
    await _set(host, "tcp_fastopen_key", key)


async def _set(host: Host, sysctl: str, value: str) -> None:
    await host.call(["tee", f"/proc/sys/net/ipv4/{sysctl}"], value)


async def certificate(host: Host, settings: Settings) -> str:
    """For a server's own TLS: the name of a scratch file that also has the key."""
    size = f"--certificate-size={settings.streams.certificate_size}"
    pem = await host.call([native.path(native.SIDECAR), "certificate", size])
    (host.scratch / _CERTIFICATE).write_text(pem)
    return _CERTIFICATE


def _shared_options(settings: Settings) -> dict[str, object]:
    tcp = settings.network.tcp
    return {
        "key-exchange": settings.streams.key_exchange,
        "resumption": settings.streams.resumption,
        "congestion": tcp.congestion,
        # QUIC's window is never under two datagrams.
        "initial-window": max(tcp.initial_window, 2),
    }


def resolver_options(settings: Settings) -> dict[str, object]:
    options, wait = _shared_options(settings), settings.streams.first_contact
    return options if wait is None else options | {"first-contact": wait // MILLISECOND}


def server_options(settings: Settings) -> dict[str, object]:
    return _shared_options(settings) | {
        "certificate-size": settings.streams.certificate_size,
        "ticket-lifetime": settings.streams.ticket_lifetime // MILLISECOND,
        # The resolver closes first.
        "client-idle": max(20_000, settings.kept_connections().idle_ms * 3 // 2),
        # It stands for many servers, none of which would be short of room for its connections.
        "memory": "4GiB",
    }
