"""The nightly history: a line of JSON for each comparison, beside the runs."""

import os
from datetime import datetime
from pathlib import Path

from pydantic import AwareDatetime, ValidationError

from pqdns.regression.findings import Judgement
from pqdns.runs.records import Record

FILE = "nightly.jsonl"
#: Only this much of the file's end is read: over a year of scenarios/nightly.yaml.
MAX_BYTES = 8 << 20


class Night(Judgement):
    time: AwareDatetime
    baseline_revision: str
    revision: str


class History(Record):
    #: Oldest first.
    nights: list[Night]
    #: Lines that are not a night, such as one that a full disk cut short.
    unreadable: int


def append(runs: Path, night: Night) -> None:
    with (runs / FILE).open("ab+") as file:
        ended = not file.tell() or os.pread(file.fileno(), 1, file.tell() - 1) == b"\n"
        file.write((b"" if ended else b"\n") + night.model_dump_json().encode() + b"\n")


def read(runs: Path) -> History:
    try:
        with (runs / FILE).open("rb") as file:
            if file.seek(max(file.seek(0, os.SEEK_END) - MAX_BYTES, 0)):
                file.readline()
            lines = file.read().split(b"\n")
    except FileNotFoundError:
        lines = []
    nights: dict[datetime, Night] = {}
    unreadable = 0
    for line in filter(bytes.strip, lines):
        try:
            night = Night.model_validate_json(line)
            nights[night.time] = night
        except ValidationError:
            unreadable += 1
    return History(nights=[nights[time] for time in sorted(nights)], unreadable=unreadable)
