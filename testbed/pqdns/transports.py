"""The ways of carrying a large answer, and which sidecars each needs."""

from dataclasses import dataclass

MIN_EDNS_SIZE = 512
#: The resolver by whose timers the sidecar asks again, whichever one it stands beside.
SIDECAR_POLICY = "knot"


@dataclass(frozen=True)
class Transport:
    name: str
    #: How a large answer travels.
    description: str
    resolver_sidecar: bool = True
    server_sidecar: bool = True
    #: A protocol that operators would deploy themselves, so `sidecar.side` applies.
    deployable: bool = True
    windowed: bool = False
    needs_kept_connection: bool = False
    min_udp_size: int = MIN_EDNS_SIZE

    def is_beside_resolver(self, side: str) -> bool:
        """Whether the resolver has a sidecar, with this `sidecar.side`."""
        return self.resolver_sidecar and not (self.deployable and side == "servers")


TRANSPORTS = {
    transport.name: transport
    for transport in (
        Transport(
            "tcp-reuse",
            "Truncation, then TCP over a kept connection, for a resolver that keeps one",
            needs_kept_connection=True,
            resolver_sidecar=False,
            server_sidecar=False,
            deployable=False,
        ),
        Transport(
            "tcp-fresh",
            "Truncation, then a new TCP connection each time",
            server_sidecar=False,
            deployable=False,
        ),
        Transport("udp", "One datagram of any size, IP-fragmented at the MTU", deployable=False),
        Transport(
            "arrf",
            "Fragments of records over UDP, requested together",
            windowed=True,
            min_udp_size=256,
        ),
        Transport(
            "arrf-sequential",
            "Fragments of records over UDP, requested one by one",
            min_udp_size=256,
        ),
        Transport(
            "qbf", "Fragments of keys and signatures over UDP, requested by name", windowed=True
        ),
        Transport("turbodns", "TCP, with its handshake inside the UDP exchange"),
        Transport(
            "native",
            "The resolver as shipped, with no sidecar",
            resolver_sidecar=False,
            server_sidecar=False,
            deployable=False,
        ),
    )
}
