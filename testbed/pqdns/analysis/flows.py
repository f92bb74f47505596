"""Exchanges and TCP connections in a trace of many queries at once.

`wire` can follow each packet, because the probe asks one question at a time. Here there may be
millions, and a connection carries many answers, so a packet with no question of its own goes with
the latest question on its flow.
"""

import polars as pl

from pqdns.analysis.wire import QBF_PREFIX, RESOLVER
from pqdns.scenario.units import SECOND

#: The same question to the same server after this much silence is a new exchange.
NEW_EXCHANGE_GAP = 4 * SECOND

OUTBOUND = pl.col("src") == RESOLVER
UPSTREAM = (pl.col("src") != "client") & (pl.col("dst") != "client")
_FLAGS = pl.col("tcpFlags").fill_null("")
_SYN = _FLAGS.str.contains("S", literal=True)
#: `wire.Packet.awaited` for a whole table at once. A test holds the two alike.
AWAITED = (
    ~OUTBOUND
    & (pl.col("protocol") != "other")
    & ((pl.col("payload").fill_null(0) > 0) | (pl.col("fragment").fill_null(0) > 0) | _SYN)
)
#: Sequence numbers this far apart are of two connections.
_JUMP = 2**20
_FLOW = ["server", "protocol", "port"]
_QUESTION = ["server", "name", "qtype"]


def upstream(packets: pl.DataFrame) -> pl.DataFrame:
    """The resolver's packets to and from servers, each with its `position` in the trace."""
    found = packets.with_row_index("position").with_columns(
        server=pl.when(OUTBOUND).then("dst").otherwise("src"),
        port=pl.when(OUTBOUND).then("srcPort").otherwise("dstPort"),
    )
    found = found.filter(UPSTREAM)
    # A port can serve one connection after another. A SYN that is repeated starts none.
    syn = _SYN & OUTBOUND & pl.struct(*_FLOW, "src", "tcpSeq").is_first_distinct()
    # TurboDNS's handshake travels in datagrams, so its connections begin with the server's data.
    theirs = pl.when(~OUTBOUND).then("tcpSeq")
    step = (theirs - theirs.forward_fill().shift().over(_FLOW)) % 2**32
    unheralded = (pl.int_range(pl.len()).over(_FLOW) == 0) | step.is_between(_JUMP, 2**32 - _JUMP)
    embedded = ~OUTBOUND & ~_SYN & (pl.col("payload") > 0) & unheralded.fill_null(False)
    found = found.with_columns(embedded=(pl.col("protocol") == "tcp") & embedded, syn=syn)
    return found.with_columns(connection=(pl.col("syn") | pl.col("embedded")).cum_sum().over(_FLOW))


def with_exchanges(packets: pl.DataFrame) -> pl.DataFrame:
    """Adds `name` and `number`, which is the exchange's, or null for a packet of none."""
    named = packets.with_columns(name=pl.col("qname").str.replace(QBF_PREFIX.pattern, ""))
    asked = named.filter(pl.col("name").is_not_null()).sort(*_QUESTION, "position")
    same = pl.all_horizontal(pl.col(_QUESTION) == pl.col(_QUESTION).shift())
    continues = (same & (pl.col("sentNs").diff() <= NEW_EXCHANGE_GAP)).fill_null(False)
    asked = asked.select("position", OUTBOUND.alias("asks"), number=(~continues).cum_sum())
    # The middle of a long answer can look like the start of a message. Nobody asked that one.
    asked = asked.filter(pl.col("asks").any().over("number")).drop("asks")
    named = named.join(asked, on="position", how="left", maintain_order="left")
    number = pl.col("number")
    return named.with_columns(
        pl.when(number.is_not_null()).then(pl.col("name", "qtype")),
        number.forward_fill().backward_fill().over(*_FLOW, "connection"),
    )


def connections(packets: pl.DataFrame) -> pl.DataFrame:
    """`openedNs` is null for one from before the trace, and `closedNs` for one that outlives it."""
    accepted = (_SYN & ~OUTBOUND) | pl.col("embedded")
    return (
        packets.filter(pl.col("protocol") == "tcp")
        .group_by(*_FLOW, "connection")
        .agg(
            openedNs=pl.col("sentNs").filter(accepted).min(),
            closedNs=pl.col("sentNs").filter(_FLAGS.str.contains("[FR]")).min(),
            used=(pl.col("payload") > 0).any(),
            # Without this, a server is only repeating itself on a connection that has gone.
            known=OUTBOUND.any(),
        )
        .filter("known", pl.col("openedNs").is_not_null() | pl.col("used"))
        .select("openedNs", "closedNs")
    )
