"""Sorts the resolver's packets into exchanges, and gives each exchange to a client's query.

An exchange is one question to one server, with all that it takes to get the answer: a truncated
reply and its TCP retry, or a map and its fragments. Nothing here knows the transport. Where packets
are encrypted, the sidecar's journal says which exchanges were under way on their connection.
"""

from array import array
from bisect import bisect_right, insort
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from operator import attrgetter, itemgetter
from typing import NamedTuple

import dns.rdatatype
import polars as pl

from pqdns.analysis.journal import Entry
from pqdns.analysis.packets import (
    AWAITED,
    CARRIES_DATA,
    OUTBOUND,
    PEER,
    PEER_PORT,
    QBF_PREFIX,
    SYN,
    UPSTREAM,
    Hop,
)
from pqdns.node.addresses import ENCRYPTED_PORT
from pqdns.scenario.units import SECOND

#: What a query needs: a question, or a name on the way down to one.
Need = tuple[str, str] | str
#: The one need of a query that has the resolver to itself.
EVERYTHING: Need = ""

#: A resolver asks for these to reach a name: delegations, keys, addresses and minimised questions.
_ON_THE_WAY = {"NS", "DS", "DNSKEY", "A", "AAAA"}
#: A question that no query needs is a new exchange after this much silence.
_SILENCE = 4 * SECOND
#: Sequence numbers this far apart are of two connections.
_JUMP = 2**20
#: With more exchanges than this on an encrypted connection, their round trips are not counted.
_CROWD = 16
_ARRIVES = attrgetter("arrives")
_ENDS = itemgetter(0)


@dataclass(slots=True, eq=False)
class Query:
    number: int
    question: tuple[str, str]
    needs: tuple[Need, ...]
    start: int
    #: When the client had its answer, if it got one.
    answered: int | None
    #: Its time at the resolver.
    arrives: int
    leaves: int
    #: The exchanges that it caused, and other queries' that it waited for.
    caused: list["Exchange"] = field(default_factory=list)
    shared: list["Exchange"] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class Exchange:
    query: Query | None
    #: Among those of its query, or those of none.
    number: int
    server: str
    #: Null where the transport hides the question.
    name: str | None
    qtype: str | None
    need: Need | None
    start: int
    last_sent: int
    end: int | None = None
    udp: bool = False
    tcp: bool = False
    truncated: bool = False
    #: Whether it opened a connection, and whether it used one that was open.
    opened: bool = False
    reused: bool = False
    #: Whether the start of its answer was found on a connection.
    answer_seen: bool = False
    crowded: bool = False
    bytes_sent: int = 0
    bytes_received: int = 0
    packets: int = 0
    dropped: int = 0
    hops: list[Hop] = field(default_factory=list)
    messages: list[tuple["_Flow", int | None]] = field(default_factory=list)
    #: Its row is written, so it takes no more packets.
    closed: bool = False


class _Packet(NamedTuple):
    """A row of `_COLUMNS`."""

    position: int
    sent: int
    delivered: int | None
    outbound: bool
    server: str
    protocol: str
    port: int | None
    server_port: int | None
    bytes: int
    carries_data: bool
    awaited: bool
    fragment: int | None
    syn: bool
    closes: bool | None
    seq: int | None
    dns_id: int | None
    truncated: bool | None
    name: str | None
    qtype: int | None


_COLUMNS = [
    pl.col("position", "sentNs", "deliveredNs"),
    OUTBOUND.alias("outbound"),
    PEER.alias("server"),
    pl.col("protocol"),
    pl.when(OUTBOUND).then("srcPort").otherwise("dstPort").alias("port"),
    PEER_PORT.alias("serverPort"),
    pl.col("bytes"),
    CARRIES_DATA.alias("carriesData"),
    AWAITED.alias("awaited"),
    pl.col("fragment"),
    SYN.alias("syn"),
    pl.col("tcpFlags").str.contains("[FR]").alias("closes"),
    pl.col("tcpSeq", "dnsId", "dnsTruncated"),
    pl.col("qname").str.replace(QBF_PREFIX.pattern, ""),
    pl.col("qtype"),
]

#: The exchange of each packet in a batch.
Owners = list[Exchange | None]


@dataclass(slots=True, eq=False)
class _Flow:
    """The packets between one of the resolver's ports and one server: a connection, or UDP."""

    last_sent: int = 0
    #: The exchanges of its latest message, of its latest answer, and of each message by ID.
    current: Exchange | None = None
    answering: Exchange | None = None
    by_id: dict[int | None, Exchange] = field(default_factory=dict)
    #: A handshake comes before the question that it is for.
    waiting: list[tuple[_Packet, Owners]] = field(default_factory=list)
    #: Gets them if no question ever comes: the last exchange with that server.
    fallback: Exchange | None = None
    #: Of a connection. It is fresh from its handshake until its first message.
    fresh: bool = False
    syn_seq: int | None = -1
    server_seq: int | None = None
    opened: int | None = None
    closed: int | None = None
    used: bool = False
    #: Without this, a server is only repeating itself on a connection that has gone.
    resolver_sent: bool = False
    #: Of an encrypted connection: the exchanges on it, each behind the time at which it ends.
    under_way: list[tuple[int, Exchange]] = field(default_factory=list)


@dataclass
class Connections:
    """When the resolver's TCP or QUIC connections were opened and closed, in no order."""

    #: Whether a handshake may travel in datagrams, so that its last ACK is all that shows.
    handshakes_hidden: bool = field(default=False, kw_only=True)
    from_before: int = 0
    opened: "array[int]" = field(default_factory=lambda: array("q"))
    closed: "array[int]" = field(default_factory=lambda: array("q"))

    def add(self, flow: _Flow) -> None:
        if not flow.resolver_sent or (flow.opened is None and not flow.used):
            return
        if flow.opened is None:
            self.from_before += 1
        else:
            self.opened.append(flow.opened)
        if flow.closed is not None:
            self.closed.append(flow.closed)


@cache
def type_name(qtype: int) -> str:
    return dns.rdatatype.to_text(dns.rdatatype.RdataType.make(qtype))


class Sorter:
    """Takes queries in order of starting, each before the packets of its time, and packets in
    order of sending. It holds only what has not been closed."""

    def __init__(self) -> None:
        self.connections = Connections()
        #: The exchanges that no query needed, oldest first.
        self.unneeded: deque[Exchange] = deque()
        self._unneeded_count = 0
        self._needing: dict[Need, list[Query]] = {}
        self._by_question: dict[tuple[str, str | None, str | None], Exchange] = {}
        self._latest: dict[str, Exchange] = {}
        self._flows: dict[tuple[str, str, int | None], _Flow] = {}
        self._readable_ports: set[int | None] = set()
        #: Without one, all that a hidden stream carries for a query is one exchange with no name.
        self.journal: Iterator[Entry] | None = None
        self._entry: Entry | None = None
        #: When the first packet was sent. The journal also has what came before the recording.
        self._began: int | None = None

    def admit(self, query: Query) -> None:
        for need in query.needs:
            self._needing.setdefault(need, []).append(query)

    def sort(self, packets: pl.DataFrame) -> Owners:
        """A handshake's places in the list may be filled in later, until `expire` passes it."""
        owners: Owners = [None] * len(packets)
        if self.journal and self._began is None and len(packets):
            self._began, self._entry = packets["sentNs"][0], next(self.journal, None)
        upstream = packets.lazy().with_row_index("position").filter(UPSTREAM).select(_COLUMNS)
        for packet in map(_Packet._make, upstream.collect().iter_rows()):
            while self.journal and self._entry and self._entry.asked <= packet.sent:
                self._note(self._entry)
                self._entry = next(self.journal, None)
            if self.journal and packet.server_port == ENCRYPTED_PORT:
                self._give_encrypted(packet, owners)
                continue
            if packet.protocol == "other":
                # ICMP, such as the resolver's answer to a reply that it has stopped waiting for.
                self._give(self._latest.get(packet.server), packet, owners)
                continue
            flow = self._flow(packet)
            exchange = self._exchange(flow, packet)
            if exchange is None and packet.protocol == "tcp":
                if not flow.waiting:
                    flow.fallback = self._latest.get(packet.server)
                flow.waiting.append((packet, owners))
            else:
                self._give(exchange, packet, owners)
        return owners

    def expire(self, before: int, now: int) -> None:
        """Gives up on handshakes, and forgets idle flows, from before that time."""
        for key, flow in list(self._flows.items()):
            if flow.waiting and flow.waiting[0][0].sent < before:
                self._hand_over(flow, flow.fallback)
            is_open = flow.closed is None and (flow.used or flow.opened is not None)
            if flow.last_sent < before and not is_open:
                self.connections.add(self._flows.pop(key))
        self._needing = {
            need: staying
            for need, queue in self._needing.items()
            if (staying := [query for query in queue if query.leaves >= now])
        }

    def finish(self) -> None:
        for flow in self._flows.values():
            self._hand_over(flow, flow.fallback)
            self.connections.add(flow)
        self._flows = {}

    def close(self, exchange: Exchange) -> None:
        exchange.closed = True
        question = exchange.server, exchange.name, exchange.qtype
        if self._by_question.get(question) is exchange:
            del self._by_question[question]
        if self._latest.get(exchange.server) is exchange:
            del self._latest[exchange.server]
        for flow, dns_id in exchange.messages:
            if flow.by_id.get(dns_id) is exchange:
                del flow.by_id[dns_id]
        exchange.messages.clear()

    def _flow(self, packet: _Packet) -> _Flow:
        key = packet.server, packet.protocol, packet.port
        flow = self._flows.get(key)
        encrypted = self.journal is not None and packet.server_port == ENCRYPTED_PORT
        if packet.protocol == "tcp" and not encrypted and _begins_connection(flow, packet):
            flow = self._begin(key)
            flow.syn_seq = packet.seq if packet.syn else -1
            flow.opened = None if packet.outbound else packet.sent
        elif flow is None:
            flow = self._flows[key] = _Flow()
            only_acks = packet.protocol == "tcp" and not (packet.carries_data or packet.closes)
            if self.connections.handshakes_hidden and packet.outbound and only_acks:
                flow.opened = packet.sent
        flow.last_sent = packet.sent
        if packet.protocol == "tcp" or encrypted:
            if packet.outbound:
                flow.resolver_sent = True
            else:
                flow.server_seq = packet.seq
                if flow.opened is None and (
                    packet.syn or (packet.protocol == "udp" and flow.fresh)
                ):
                    flow.opened = packet.sent
            if packet.closes and flow.closed is None:
                flow.closed = packet.sent
            # QUIC's first packets carry data, and may reach no server.
            flow.used |= packet.carries_data and not (encrypted and flow.fresh)
        return flow

    def _begin(self, key: tuple[str, str, int | None]) -> _Flow:
        if before := self._flows.get(key):
            self._hand_over(before, before.fallback)
            self.connections.add(before)
        flow = self._flows[key] = _Flow(fresh=True)
        return flow

    def _note(self, entry: Entry) -> None:
        key = entry.server, entry.protocol, entry.port
        flow = self._flows.get(key)
        if entry.name is None or entry.qtype is None:
            if flow and flow.closed is None:
                flow.closed = entry.asked
            return
        if self._began is None or entry.asked < self._began:
            return
        if entry.opened or flow is None:
            flow = self._begin(key)
            flow.fresh = entry.opened
        flow.last_sent = entry.asked
        exchange = self._asked(entry.asked, entry.server, entry.name, type_name(entry.qtype))
        exchange.opened |= entry.opened
        exchange.reused |= not exchange.opened
        exchange.answer_seen |= entry.answered
        exchange.tcp |= entry.protocol == "tcp"
        exchange.udp |= entry.protocol == "udp"
        insort(flow.under_way, (entry.ended, exchange), key=_ENDS)
        if len(flow.under_way) > _CROWD:
            # Those before it have been marked already, if there were more.
            crowd = flow.under_way if len(flow.under_way) == _CROWD + 1 else [(0, exchange)]
            for _, own in crowd:
                own.crowded = True

    def _give_encrypted(self, packet: _Packet, owners: Owners) -> None:
        """Its bytes count for one exchange, and it may hold up all that are on its connection.

        A packet from the server is of the next exchange to end. What follows the last answer, such
        as a ticket, holds up none.
        """
        flow = self._flow(packet)
        del flow.under_way[: bisect_right(flow.under_way, packet.sent, key=_ENDS)]
        arrives = packet.sent if packet.outbound else packet.delivered or packet.sent
        first = bisect_right(flow.under_way, arrives, key=_ENDS)
        held_up = [exchange for _, exchange in flow.under_way[first : first + _CROWD]]
        unsent = (own for own in held_up if packet.outbound and not own.bytes_sent)
        flow.current = next(unsent, held_up[0] if held_up else flow.current)
        self._count(flow.current, packet, owners)
        for exchange in held_up:
            self._wait_for(exchange, packet)

    def _exchange(self, flow: _Flow, packet: _Packet) -> Exchange | None:
        if (exchange := self._of_message(flow, packet)) is None:
            # The rest of an answer, and what acknowledges it, may follow a later question.
            of_answer = packet.carries_data != packet.outbound
            return (of_answer and flow.answering) or flow.current
        flow.current = exchange
        if not packet.outbound:
            flow.answering = exchange
        if flow.by_id.get(packet.dns_id) is not exchange:
            flow.by_id[packet.dns_id] = exchange
            exchange.messages.append((flow, packet.dns_id))
        if packet.protocol == "tcp":
            exchange.opened |= flow.fresh
            exchange.reused |= not (flow.fresh or exchange.opened)
            exchange.answer_seen |= not packet.outbound
            flow.fresh = False
            self._hand_over(flow, exchange)
        return exchange

    def _of_message(self, flow: _Flow, packet: _Packet) -> Exchange | None:
        """The exchange of the message that begins in this packet, if one does."""
        if packet.name is None or packet.qtype is None:
            if packet.dns_id is not None:
                return flow.by_id.get(packet.dns_id)
            asks = packet.outbound and packet.carries_data
            hidden = asks and packet.server_port not in self._readable_ports
            return self._asked(packet.sent, packet.server, None, None) if hidden else None
        qtype = type_name(packet.qtype)
        if packet.outbound:
            self._readable_ports.add(packet.server_port)
            return self._asked(packet.sent, packet.server, packet.name, qtype)
        known = flow.by_id.get(packet.dns_id)
        if known and known.name == packet.name and known.qtype == qtype:
            return known
        # TurboDNS answers over TCP what was asked over UDP.
        return self._by_question.get((packet.server, packet.name, qtype))

    def _asked(self, now: int, server: str, name: str | None, qtype: str | None) -> Exchange:
        """A question is a new exchange once the query that caused the last has left."""
        question = server, name, qtype
        known = self._by_question.get(question)
        if known and known.query and now <= known.query.leaves:
            exchange = known
        else:
            need, query = self._cause(name, qtype, now)
            if known and query is None and now - known.last_sent <= _SILENCE:
                exchange = known
            else:
                number = len(query.caused) if query else self._unneeded_count
                exchange = Exchange(query, number, *question, need, start=now, last_sent=now)
                (query.caused if query else self.unneeded).append(exchange)
                self._unneeded_count += query is None
                self._by_question[question] = exchange
        exchange.last_sent = now
        self._latest[server] = exchange
        return exchange

    def _cause(
        self, name: str | None, qtype: str | None, now: int
    ) -> tuple[Need | None, Query | None]:
        """The earliest query at the resolver that needs the answer."""
        needs: list[Need] = [EVERYTHING]
        if name and qtype:
            needs += [(name, qtype), name] if qtype in _ON_THE_WAY else [(name, qtype)]
        for need in needs:
            for query in self._waiting(need, now, now):
                return need, query
        return None, None

    def _waiting(self, need: Need, now: int, at: int) -> list[Query]:
        """Those at the resolver `at` a time from `now` on. It forgets those that have left."""
        if not (queue := self._needing.get(need)):
            return []
        arrived = bisect_right(queue, at, key=_ARRIVES)
        queue[:arrived] = staying = [query for query in queue[:arrived] if query.leaves >= now]
        return [query for query in staying if query.leaves >= at]

    def _hand_over(self, flow: _Flow, exchange: Exchange | None) -> None:
        for packet, owners in flow.waiting:
            self._give(exchange, packet, owners)
        flow.waiting.clear()

    def _give(self, exchange: Exchange | None, packet: _Packet, owners: Owners) -> None:
        self._count(exchange, packet, owners)
        if exchange and not exchange.closed:
            self._wait_for(exchange, packet)

    def _count(self, exchange: Exchange | None, packet: _Packet, owners: Owners) -> None:
        if exchange is None or exchange.closed:
            return
        owners[packet.position] = exchange
        exchange.packets += 1
        if packet.sent < exchange.start:
            exchange.start = packet.sent
        if packet.outbound:
            exchange.bytes_sent += packet.bytes
        else:
            exchange.bytes_received += packet.bytes
        if packet.protocol == "tcp":
            exchange.tcp = True
        elif packet.protocol == "udp":
            exchange.udp = True
        if packet.truncated:
            exchange.truncated = True
        if packet.delivered is None:
            exchange.dropped += 1

    def _wait_for(self, exchange: Exchange, packet: _Packet) -> None:
        sent, delivered, outbound = packet.sent, packet.delivered, packet.outbound
        if outbound or packet.awaited:
            exchange.hops.append((sent, delivered, outbound, packet.port, packet.fragment))
        if delivered is not None and packet.awaited:
            if exchange.end is None or delivered > exchange.end:
                exchange.end = delivered
            # Mostly its own query is the only one that needs it.
            if exchange.need and self._needing.get(exchange.need) != [exchange.query]:
                for query in self._waiting(exchange.need, sent, delivered):
                    if query is not exchange.query and exchange not in query.shared:
                        query.shared.append(exchange)


def _begins_connection(flow: _Flow | None, packet: _Packet) -> bool:
    """A port can serve one connection after another. A SYN that is repeated begins none."""
    if packet.outbound:
        return packet.syn and (flow is None or flow.syn_seq != packet.seq)
    # TurboDNS's handshake travels in datagrams, so its connections begin with the server's data.
    if packet.syn or not packet.carries_data:
        return False
    if flow is None or packet.seq is None or flow.server_seq is None:
        return flow is None
    return _JUMP <= (packet.seq - flow.server_seq) % 2**32 <= 2**32 - _JUMP
