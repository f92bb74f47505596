"""The rows of `transports.toml`, which explains their fields."""

import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic.alias_generators import to_snake

from pqdns.algorithms import Maturity

MIN_EDNS_SIZE = 512

RetriedBy = Literal["resolver", "sidecar"]


@dataclass(frozen=True)
class Transport:
    name: str
    description: str
    round_trips: int
    maturity: Maturity
    protocol: str | None = None
    stream: str | None = None
    server_sidecar: bool = False
    deployable: bool = False
    windowed: bool = False
    sequential: bool = False
    needs_kept_connection: bool = False
    fresh_connections: bool = False
    any_size: bool = False
    diverts_tcp: bool = False
    follows_ds: bool = False
    min_udp_size: int = MIN_EDNS_SIZE

    @property
    def resolver_sidecar(self) -> bool:
        return self.protocol is not None

    @property
    def is_encrypted(self) -> bool:
        return self.stream in ("tls", "quic")

    def is_beside_resolver(self, side: str) -> bool:
        """Whether the resolver's side has it, with this `sidecar.side`."""
        return self.resolver_sidecar and not (self.deployable and side == "servers")


TRANSPORTS = {
    name: Transport(name, **{to_snake(key): value for key, value in row.items()})
    for name, row in tomllib.loads(Path(__file__).with_suffix(".toml").read_text()).items()
}
