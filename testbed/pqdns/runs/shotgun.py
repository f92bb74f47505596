"""DNS Shotgun's JSON, which docs/replay.md describes. Its keys are Shotgun's own."""

import json
from pathlib import Path
from typing import Final, Literal, Self

import polars as pl
from pydantic import BaseModel, NonNegativeInt, PositiveInt, ValidationError, model_validator

from pqdns.errors import Failure, describe, quoted
from pqdns.runs.tables import LATENCIES

VERSION: Final = 20200527
#: Where a round keeps what Shotgun wrote, in its client's folder.
FILE = "shotgun.json"


class Stats(BaseModel):
    """The queries sent in one stretch of time, whenever they were answered."""

    since_ms: NonNegativeInt
    until_ms: NonNegativeInt
    requests: NonNegativeInt
    #: Those from before that were still unanswered when it began.
    ongoing: NonNegativeInt = 0
    #: Replies, whatever their RCODE.
    answers: NonNegativeInt
    conn_active: NonNegativeInt = 0
    conn_handshakes: NonNegativeInt = 0
    conn_handshakes_failed: NonNegativeInt = 0
    conn_resumed: NonNegativeInt = 0
    conn_quic_0rtt_loaded: NonNegativeInt = 0
    quic_0rtt_sent: NonNegativeInt = 0
    quic_0rtt_answered: NonNegativeInt = 0
    rcode_noerror: NonNegativeInt = 0
    rcode_formerr: NonNegativeInt = 0
    rcode_servfail: NonNegativeInt = 0
    rcode_nxdomain: NonNegativeInt = 0
    rcode_notimp: NonNegativeInt = 0
    rcode_refused: NonNegativeInt = 0
    rcode_yxdomain: NonNegativeInt = 0
    rcode_yxrrset: NonNegativeInt = 0
    rcode_nxrrset: NonNegativeInt = 0
    rcode_notauth: NonNegativeInt = 0
    rcode_notzone: NonNegativeInt = 0
    rcode_badvers: NonNegativeInt = 0
    rcode_badkey: NonNegativeInt = 0
    rcode_badtime: NonNegativeInt = 0
    rcode_badmode: NonNegativeInt = 0
    rcode_badname: NonNegativeInt = 0
    rcode_badalg: NonNegativeInt = 0
    rcode_badtrunc: NonNegativeInt = 0
    rcode_badcookie: NonNegativeInt = 0
    rcode_other: NonNegativeInt = 0
    #: By the millisecond. The last bucket holds the unanswered.
    latency: list[NonNegativeInt]

    @property
    def answered(self) -> int:
        return self.rcode_noerror + self.rcode_nxdomain

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        rcodes = sum(count for key, count in self if key.startswith("rcode_"))
        if rcodes != self.answers:
            raise ValueError(f"it has {rcodes} RCODEs for {self.answers} answers")
        if not sum(self.latency[:-1]) <= self.answers <= self.requests <= sum(self.latency):
            raise ValueError("its times, answers and requests do not add up")
        return self


class Results(BaseModel):
    version: Literal[20200527]
    merged: bool = True
    stats_interval_ms: PositiveInt
    timeout_ms: PositiveInt
    #: Queries that it could not send. Some of them are in `requests` too.
    discarded: NonNegativeInt
    stats_sum: Stats
    stats_periodic: list[Stats]

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if len(self.stats_sum.latency) != self.timeout_ms + 1:
            raise ValueError("its times do not end at its timeout")
        if sum(period.requests for period in self.stats_periodic) != self.stats_sum.requests:
            raise ValueError("its periods do not add up to its requests")
        return self

    def latencies(self) -> pl.DataFrame:
        """Of the replies. Shotgun subtracts one whole millisecond from another, so bucket i holds
        times from i - 1 to i + 1, and bucket 0 those up to 1."""
        in_time = self.stats_sum.latency[:-1]
        counts = [*in_time, self.stats_sum.answers - sum(in_time)]
        rows = [(float(bucket) or 0.5, count) for bucket, count in enumerate(counts) if count]
        return pl.DataFrame(rows, schema=LATENCIES, orient="row")


def read(file: Path) -> Results:
    try:
        data = json.loads(file.read_bytes())
        if isinstance(data, dict) and data.get("version") != VERSION:
            raise Failure(
                f"DNS Shotgun's results have version {quoted(data.get('version'))}, and pqdns "
                f"reads only {VERSION}; use its release v20240219"
            )
        return Results.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = f"{'.'.join(map(str, first['loc']))}: {first['msg']}".removeprefix(": ")
    except OSError as error:
        cause = describe(error)
    except (ValueError, RecursionError):
        cause = "it is not JSON"
    raise Failure(f"cannot read DNS Shotgun's results: {cause.replace('Value error, ', '')}")
