"""What `pqdns throughput` can be asked."""

from typing import Annotated

from pydantic import Field

from pqdns.scenario.base import LISTED, WHOLE, one_of
from pqdns.scenario.units import MILLISECOND, SECOND, Duration, between
from pqdns.software import RESOLVERS, SERVERS
from pqdns.studies.choice import Choice
from pqdns.transports import TRANSPORTS

PARTS = ("tcp", "servers", "resolvers")
_SOME = Field(min_length=1, max_length=100)


class Options(Choice):
    algorithm: Annotated[list[str], LISTED, _SOME] = Field(default=["ecdsa-p256", "ml-dsa-44"])
    """Names, or `all`."""
    part: Annotated[list[Annotated[str, one_of("part", PARTS)]], LISTED, _SOME] = Field([*PARTS])
    """Servers asked directly over UDP and TCP, servers by transport, and resolvers by transport."""
    server: Annotated[list[Annotated[str, one_of("server", SERVERS)]], LISTED, _SOME] = Field(
        [*SERVERS]
    )
    resolver: Annotated[list[Annotated[str, one_of("resolver", RESOLVERS)]], LISTED, _SOME] = Field(
        [*RESOLVERS]
    )
    transport: Annotated[list[Annotated[str, one_of("transport", TRANSPORTS)]], LISTED, _SOME] = (
        Field([*TRANSPORTS])
    )
    rounds: Annotated[int, Field(ge=1, le=100), WHOLE] = 1
    """Repeats of everything, interleaved, on new processes."""
    time: Annotated[Duration, between(10 * MILLISECOND, 30 * SECOND)] = SECOND
    """About how long each of a server's rates is held."""
    queries: Annotated[int, Field(ge=100, le=20_000), WHOLE] = 3000
    """The cache misses that each resolver's rate is taken over."""
