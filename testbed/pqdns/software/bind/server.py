"""Stock BIND as an authoritative server. It serves signatures of any algorithm as they are."""

from dataclasses import dataclass
from typing import Self

from pqdns.control import Loopback
from pqdns.host import Host
from pqdns.software.bind import named
from pqdns.software.drivers import ServerDriver, ServerSetup

_LOCAL = "127.0.0.1"
# named takes no lower limit.
_LEAST_UDP_LIMIT = 512


@dataclass
class BindServer(ServerDriver):
    product = named.PRODUCT
    max_udp_size = named.MAX_UDP_SIZE
    own_streams = frozenset({"tls"})
    why_no_changes = None

    channel: Loopback

    @classmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        zones = setup.zone_files(host)
        named.TEMPLATES.write(host.scratch, "zones.conf", zones=zones, secondary=setup.secondary)
        size = min(max(setup.max_udp_size, _LEAST_UDP_LIMIT), cls.max_udp_size)
        file = cls.configure(
            named.TEMPLATES,
            host,
            "server.conf",
            **vars(setup) | {"max_udp_size": size},
            ipv6=":" in setup.address,
            local=_LOCAL,
            statistics_port=named.STATISTICS_PORT,
        )
        program = await named.start(cls.product, host, file)
        return cls(host, program, Loopback(host, program.name, _LOCAL, named.STATISTICS_PORT))

    async def statistics(self) -> dict[str, float]:
        counts = await named.statistics(self.channel)
        over_tcp = counts["ReqTCP"]
        over_udp = counts["Requestv4"] + counts["Requestv6"] - over_tcp
        return {"udp": over_udp, "tcp": over_tcp, "truncated": counts["TruncatedResp"]}
