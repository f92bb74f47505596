"""Stock NSD as an authoritative server."""

import re
from typing import Self

from pqdns.errors import Failure
from pqdns.host import Host
from pqdns.software.config import Templates
from pqdns.software.drivers import Product, ServerDriver, ServerSetup

_TEMPLATES = Templates("pqdns.software.nsd")
# It takes no lower limit.
_LEAST_UDP_LIMIT = 512


class NsdServer(ServerDriver):
    product = Product("NSD", "nsd", "nsd", tested=("4.6.",), version_flag="-v")
    max_udp_size = 4096
    own_streams = frozenset({"tls"})
    why_no_changes = None
    forks_for_changes = True

    @classmethod
    async def start(cls, host: Host, setup: ServerSetup) -> Self:
        zones = setup.zone_files(host)
        _TEMPLATES.write(host.scratch, "zones.conf", zones=zones, secondary=setup.secondary)
        size = min(max(setup.max_udp_size, _LEAST_UDP_LIMIT), cls.max_udp_size)
        file = cls.configure(_TEMPLATES, host, "nsd.conf", **vars(setup) | {"max_udp_size": size})
        nsd = await host.start(cls.product.program, [cls.product.path(), "-dc", file])
        await nsd.logged("nsd started")
        if errors := re.findall(r"error: (.*)", nsd.log.read_text(errors="replace")):
            raise Failure(f"{nsd.name} could not serve a zone: {errors[0]}")
        return cls(host, nsd)

    async def statistics(self) -> dict[str, float]:
        """It replaces its serving process to give them, which would disturb what is measured."""
        return {}
