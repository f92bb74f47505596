"""Rows of a pod's trace, made up."""

import polars as pl

from pqdns.runs.tables import PACKETS


def row(src, at, size=100, **more):
    dst = "sld" if src == "resolver" else "resolver"
    known = {"src": src, "dst": dst, "sentNs": at, "deliveredNs": at, "bytes": size}
    known |= {"protocol": "udp", "payload": size - 28, "fragment": 0, "fate": "delivered"}
    return dict.fromkeys(PACKETS) | known | more


def table(rows):
    return pl.DataFrame(rows, schema=PACKETS)
