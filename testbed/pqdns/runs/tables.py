"""The columns of a round's Parquet files. docs/runs.md says what each means."""

import polars as pl

Columns = dict[str, type[pl.DataType]]

QUERIES: Columns = {
    "query": pl.Int32,
    "name": pl.String,
    "qtype": pl.String,
    "startNs": pl.Int64,
    "latencyMs": pl.Float64,
    "rcode": pl.String,
    "error": pl.String,
    "answered": pl.Boolean,
    "validated": pl.Boolean,
    "attempts": pl.Int32,
    "exchanges": pl.Int32,
    "tcpExchanges": pl.Int32,
    "upstreamBytes": pl.Int64,
    "upstreamPackets": pl.Int32,
    "roundTrips": pl.Int32,
    "keptExchanges": pl.Int32,
    "missed": pl.Boolean,
    "server": pl.String,
}

EXCHANGES: Columns = {
    "query": pl.Int32,
    "exchange": pl.Int32,
    "server": pl.String,
    "name": pl.String,
    "qtype": pl.String,
    "protocol": pl.String,
    "startNs": pl.Int64,
    "startMs": pl.Float64,
    "endMs": pl.Float64,
    "truncated": pl.Boolean,
    "bytesSent": pl.Int64,
    "bytesReceived": pl.Int64,
    "packets": pl.Int32,
    "dropped": pl.Int32,
    "keptConnection": pl.Boolean,
}

#: By table, the columns that release 0.1.0 did not store. They read as null.
ADDED = {
    "queries": {"keptExchanges", "missed", "server"},
    "exchanges": {"keptConnection"},
    "packets": {"proof"},
}

#: As a backend gives them. The stored table has `query` and `exchange` too.
PACKETS: Columns = {
    "sentNs": pl.Int64,
    "deliveredNs": pl.Int64,
    "src": pl.String,
    "dst": pl.String,
    "bytes": pl.Int32,
    "protocol": pl.String,
    "srcPort": pl.Int32,
    "dstPort": pl.Int32,
    "payload": pl.Int32,
    "fragment": pl.Int8,
    "tcpFlags": pl.String,
    "tcpSeq": pl.Int64,
    "fate": pl.String,
    "dnsId": pl.Int32,
    "dnsResponse": pl.Boolean,
    "dnsTruncated": pl.Boolean,
    "dnsRcode": pl.Int32,
    "qname": pl.String,
    "qtype": pl.Int32,
    "proof": pl.String,
}

RESOURCES: Columns = {
    "timeNs": pl.Int64,
    "node": pl.String,
    "program": pl.String,
    "cpuNs": pl.Int64,
    "cpuWaitNs": pl.Int64,
    "residentBytes": pl.Int64,
}

#: Counted from the start of the traffic, but for `tcpOpen`.
TIMELINE: Columns = {
    "timeNs": pl.Int64,
    "requests": pl.Int64,
    "cacheHits": pl.Int64,
    "finished": pl.Int64,
    "upstreamQueries": pl.Int64,
    "responses": pl.Int64,
    "signedResponses": pl.Int64,
    "signatures": pl.Int64,
    "validations": pl.Int64,
    "validationNs": pl.Int64,
    "tcpConnections": pl.Int64,
    "tcpOpen": pl.Int64,
}

#: DNS Shotgun's histogram, which stands in for `queries`. Each time is the middle of its bucket.
LATENCIES: Columns = {"latencyMs": pl.Float64, "count": pl.Int64}

#: A row for each server address of a cell that replays traffic. Release 0.1.0 stored none.
SERVERS: Columns = {
    "name": pl.String,
    "address": pl.String,
    "level": pl.String,
    "provider": pl.String,
    "domains": pl.Int64,
    "queries": pl.Int64,
    "delayNs": pl.Int64,
    "loss": pl.Float64,
    "dropsFragments": pl.Boolean,
    "refusesTcp": pl.Boolean,
}

#: Only rounds that replayed traffic have these.
REPLAY_TABLES: dict[str, Columns] = {"timeline": TIMELINE, "latencies": LATENCIES}

TABLES: dict[str, Columns] = {
    "queries": QUERIES,
    "exchanges": EXCHANGES,
    "packets": PACKETS | {"query": pl.Int32, "exchange": pl.Int32},
    "resources": RESOURCES,
    **REPLAY_TABLES,
}
