"""What servers send to an address before they know that its owner asked for it.

A server takes a flow for unproved from the arrival of a packet with no proof, until that of one
with some. The link emulator says which packets have any.
"""

from collections.abc import Collection

import polars as pl

from pqdns.analysis.packets import OUTBOUND, PEER, UPSTREAM
from pqdns.runs.records import Unproved
from pqdns.scenario.units import SECOND

#: After this much silence, the next packet on the same port begins another exchange.
_SILENCE = 4 * SECOND
_FLOW = ["server", "protocol", "port"]
_EVENTS = pl.Schema(
    {"server": pl.String, "protocol": pl.String, "port": pl.Int32, "at": pl.Int64}
    | {"proved": pl.Boolean, "received": pl.Int64, "sent": pl.Int64}
)


class Amplification:
    """Takes a round's packets in batches, in order of sending."""

    def __init__(self, guarded: Collection[str]) -> None:
        """A DNS cookie is proof only to the `guarded` servers. The others answer without one."""
        proof = pl.col("proof")
        cookie = PEER.is_in(list(guarded))
        self._proved = pl.when(proof == "dns-cookie").then(cookie).otherwise(proof != "none")
        self._total = Unproved()
        #: An event for each flow that is still unproved, with its bytes so far.
        self._open = _EVENTS.to_frame()

    def add(self, packets: pl.DataFrame) -> pl.DataFrame:
        """Returns them, to be read on."""
        events = packets.filter(UPSTREAM, pl.col("protocol") != "other").select(
            server=PEER,
            protocol="protocol",
            port=pl.when(OUTBOUND).then("srcPort").otherwise("dstPort"),
            # By the server's clock. It never sees a request that is lost.
            at=pl.when(OUTBOUND).then("deliveredNs").otherwise("sentNs"),
            proved=pl.when(OUTBOUND).then(self._proved),
            received=pl.col("bytes") * OUTBOUND,
            sent=pl.col("bytes") * ~OUTBOUND,
        )
        events = pl.concat([self._open, events.drop_nulls("at").cast(_EVENTS)])
        if events.is_empty():
            return packets
        at, proved = pl.col("at"), pl.col("proved").forward_fill().fill_null(True)
        anew = (at.diff() > _SILENCE) & pl.col("proved").is_not_null()
        # A window function for each flow would be slow, so they stand one after another.
        first = pl.any_horizontal(pl.col(_FLOW).ne_missing(pl.col(_FLOW).shift()))
        events = events.sort(*_FLOW, "at", maintain_order=True).with_columns(
            first=first,
            anew=anew.fill_null(False),
            proved=pl.when(first).then(pl.col("proved").fill_null(True)).otherwise("proved"),
        )
        begins = pl.col("first") | pl.col("anew") | proved.ne_missing(proved.shift())
        spans = (
            events.with_columns(
                span=begins.cum_sum(),
                proved=proved,
                last=pl.col("first").shift(-1, fill_value=True),
            )
            .filter(~pl.col("proved"))
            .group_by("span")
            .agg(pl.last(*_FLOW, "at", "proved", "last"), pl.sum("received", "sent"))
        )
        is_open = pl.col("last") & (at > events.select(at.max()).item() - _SILENCE)
        self._open = spans.filter(is_open).select(_EVENTS.names())
        self._count(spans.filter(~is_open))
        return packets

    def finish(self) -> Unproved:
        self._count(self._open)
        self._open = _EVENTS.to_frame()
        return self._total

    def _count(self, spans: pl.DataFrame) -> None:
        worst = (pl.col("sent") / pl.col("received")).max().fill_null(0).alias("worst")
        received, sent, most = spans.select(pl.sum("received", "sent"), worst).row(0)
        self._total.received += received
        self._total.sent += sent
        self._total.worst = max(self._total.worst, round(most, 4))
