"""The `streams` section: how `tcp-first`, `tcp-fast-open`, `dot` and `doq` are run."""

from typing import Annotated, Any

from pydantic import Field

from pqdns.scenario.base import WHOLE, Section, one_of
from pqdns.scenario.units import HOUR, MILLISECOND, SECOND, Duration, between
from pqdns.software.drivers import KeptConnections, ResolverDriver, ServerDriver
from pqdns.transports import Transport

MAX_TICKET_LIFETIME = 24 * HOUR
#: For a resolver that keeps none. The size counts once it is given an idle time.
_NONE_KEPT = KeptConnections(idle_ms=0, most=1000)
_OF_TLS = {"key_exchange", "certificate_size", "resumption", "ticket_lifetime"}


class Streams(Section):
    by: Annotated[str, one_of("carrier", ["auto", "sidecar"])] = "auto"
    """With `auto`, a product speaks the transport itself if it can meet these settings."""
    idle: Annotated[Duration, between(0, 120 * SECOND)] | None = None
    """How long both ends keep an idle connection, up to 2m. By default, the resolver's own time."""
    pool: Annotated[int, Field(ge=1, le=20_000), WHOLE] | None = None
    """How many connections the resolver keeps, up to 20,000. By default, its own number."""
    first_contact: Annotated[Duration, between(0, 4 * SECOND)] | None = None
    """A silent new server is also asked over UDP after this. By default, the first timeout."""
    key_exchange: Annotated[str, one_of("key exchange", ["x25519mlkem768", "x25519"])] = (
        "x25519mlkem768"
    )
    """This and the following are for `dot` and `doq`."""
    certificate_size: Annotated[int, Field(ge=0, le=60_000), WHOLE] = 0
    """Pads the servers' ECDSA certificate, of about 350 bytes, to this many: up to 60,000."""
    resumption: Annotated[str, one_of("resumption", ["0-rtt", "1-rtt", "none"])] = "0-rtt"
    """With `0-rtt`, a resumed handshake carries the query in its first flight."""
    ticket_lifetime: Annotated[Duration, between(MILLISECOND, MAX_TICKET_LIFETIME)] = (
        MAX_TICKET_LIFETIME
    )
    """How long a server honours a session ticket, up to 24h."""

    def suit_resolver(self, transport: Transport, resolver: type[ResolverDriver]) -> bool:
        """Whether it can do without a sidecar."""
        own = resolver.keeps_connections
        as_shipped = self.kept(transport, own) == (own or _NONE_KEPT) and self.first_contact is None
        return self.by == "auto" and as_shipped and transport.stream in resolver.own_streams

    def suit_server(self, transport: Transport, server: type[ServerDriver]) -> bool:
        """No server's TLS has ML-KEM or early data, with Debian 12's OpenSSL."""
        classical = (self.key_exchange, self.resumption) == ("x25519", "1-rtt")
        plain = self.by == "auto" and classical and self.ticket_lifetime == MAX_TICKET_LIFETIME
        return plain and transport.stream in server.own_streams

    def kept(self, transport: Transport, own: KeptConnections | None) -> KeptConnections:
        """By the resolver's sidecar, given the resolver's `own` rule."""
        idle_ms, most = own or _NONE_KEPT
        if transport.stream is None:
            return KeptConnections(idle_ms, most)
        if self.idle is not None or transport.fresh_connections:
            idle_ms = (self.idle or 0) // MILLISECOND
        return KeptConnections(idle_ms, self.pool or most)

    def effect(self, transport: Transport) -> dict[str, Any] | None:
        unused = set() if transport.is_encrypted else _OF_TLS
        return self.model_dump(exclude=unused) if transport.stream else None
