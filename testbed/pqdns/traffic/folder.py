"""A traffic folder, as docs/traffic.md describes it. It may come from anyone."""

import hashlib
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, ValidationError
from pydantic.alias_generators import to_camel

from pqdns import files, jobs, native
from pqdns.errors import InputError, quoted

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 1
SUMMARY = "traffic.json"
PELLET = "pellet.pcap"
NAMES = "names.tsv"
ANSWERS = "answers.tsv"
FILES = (PELLET, NAMES, ANSWERS, SUMMARY)
#: The keys of `skippedBecause`, which are about queries, and then those of `ignoredBecause`.
REASONS = {
    "malformed": "malformed",
    "incomplete": "only partly captured",
    "otherClass": "of another class than IN",
    "otherOpcode": "with another opcode than QUERY",
    "metaType": "for ANY, a zone transfer or another meta type",
    "unknownType": "of a type that the log does not name",
    "noQuestion": "without a question",
    "otherServer": "to another server",
    "tcpRetry": "repeated over TCP after a truncated reply",
    "duplicate": "captured a second time",
    "ownLookup": "sent by a resolver itself, as its own look-ups",
    "reply": "replies",
    "comment": "comments, headers or blank lines",
    "otherEntry": "other entries of the log",
    "otherLinkType": "of an unknown link type",
    "otherProtocol": "neither UDP nor TCP, nor a known tunnel",
    "otherPort": "to or from another port",
    "part": "TCP segments or IP fragments that complete no message",
}

_MAX_SUMMARY_BYTES = 2**20
_NAME = r"\.|(?:(?:[a-z0-9_*-]|\\(?:[01][0-9][0-9]|2[0-4][0-9]|25[0-5])){1,63}\.){1,127}"
_MNEMONIC = r"[A-Z][A-Z0-9-]{0,15}"
# These go into zone files, so none may hold a directive, a comment or an open parenthesis.
_COLUMNS = {
    NAMES: {
        "name": _NAME,
        "qtype": _MNEMONIC,
        "queries": r"[1-9][0-9]{0,14}",
        "domain": f"|{_NAME}",
        "rcode": f"|{_MNEMONIC}",
        "listed": "true|false",
    },
    ANSWERS: {
        "owner": _NAME,
        "ttl": r"1?[0-9]{1,9}|20[0-9]{8}|21[0-4][0-9]{7}",
        "type": _MNEMONIC,
        "rdata": r'[ -~&&[^();"]]+',
        "domain": f"|{_NAME}",
    },
}


class Summary(BaseModel):
    """`traffic.json`. Keys that are not listed here are kept."""

    model_config = ConfigDict(
        alias_generator=to_camel, serialize_by_alias=True, extra="allow", frozen=True
    )

    format_version: Literal[1]
    source: str
    kind: Literal["capture", "log", "list", "generated"]
    formats: list[str] = []
    """What the files were read as."""
    timing: Literal["captured", "modelled"]
    """Where the queries' times come from."""
    whole_seconds: bool = False
    """The log has no finer times, so each second's queries are spread evenly over it."""
    clients_modelled: bool | None = None
    anonymized: bool = False
    queries: PositiveInt
    names: PositiveInt
    domains: NonNegativeInt
    clients: PositiveInt
    records: NonNegativeInt = 0
    duration_ns: Annotated[int, Field(ge=0, lt=2**63)]
    """From the first query to the last."""
    skipped: NonNegativeInt = 0
    skipped_because: dict[str, NonNegativeInt] = {}
    ignored: NonNegativeInt | None = None
    """Lines and packets that hold no query."""
    ignored_because: dict[str, NonNegativeInt] = {}
    warnings: list[str] = []
    sha256: dict[str, str] | None = None
    """Of each of the other files, as they were written."""


@dataclass(frozen=True)
class Traffic:
    folder: Path
    summary: Summary

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Refuses a folder whose files are not as they were written."""
        for name in reversed(FILES):
            if not os.path.isfile(folder / name):  # noqa: PTH113 (never raises)
                raise InputError(
                    f"{folder} is not a traffic folder: it has no {name}; "
                    "make one with: pqdns import FILE -o DIR"
                )
        _check_pellet(folder / PELLET)
        traffic = cls(folder.absolute(), summary := _read_summary(folder / SUMMARY))
        if summary.sha256 is None:
            counts = {"queries": summary.queries, "records": summary.records}
            jobs.call(native.TRAFFIC, "check", {"folder": str(folder), **counts})
            return traffic
        for name, found in traffic._sha256.items():
            if found != summary.sha256.get(name):
                raise _damaged(folder / name, "it was cut or changed after it was written")
        return traffic

    @property
    def pellet(self) -> Path:
        return self.folder / PELLET

    @cached_property
    def _sha256(self) -> dict[str, str]:
        return _sha256_of(self.folder)

    @cached_property
    def digest(self) -> str:
        """Of the queries, names and answers, wherever they came from."""
        return hashlib.sha256(bytes.fromhex("".join(self._sha256.values()))).hexdigest()

    def names(self) -> "pl.DataFrame":
        """name, qtype, queries, domain, rcode, listed: most asked first. What is unknown is ""."""
        table = self._table(NAMES)
        return table.with_columns(table["queries"].cast(int), table["listed"] == "true")

    def answers(self) -> "pl.DataFrame":
        """owner, ttl, type, rdata, domain."""
        table = self._table(ANSWERS)
        return table.with_columns(table["ttl"].cast(int))

    def _table(self, name: str) -> "pl.DataFrame":
        import polars as pl

        file, columns = self.folder / name, _COLUMNS[name]
        try:
            with file.open("rb") as stream:
                table = pl.read_csv(stream, separator="\t", quote_char=None, infer_schema=False)
            table = table.filter(~pl.all_horizontal(pl.all().is_null()))
            table = table.select(list(columns)).fill_null("")
        except pl.exceptions.PolarsError:
            raise _damaged(file, f"it is not a table of {', '.join(columns)}") from None
        for column, pattern in columns.items():
            wrong = table[column].filter(~table[column].str.contains(f"^(?:{pattern})$"))
            if len(wrong):
                raise _damaged(file, f"{quoted(wrong[0])} is not a valid {column}")
        return table


def record_digests(folder: Path) -> None:
    """The last step in making a traffic folder."""
    summary = json.loads((folder / SUMMARY).read_bytes()) | {"sha256": _sha256_of(folder)}
    files.write(folder / SUMMARY, (json.dumps(summary, indent=2) + "\n").encode())


def _sha256_of(folder: Path) -> dict[str, str]:
    return {name: files.digest(folder / name) for name in (PELLET, NAMES, ANSWERS)}


def _damaged(file: Path, problem: str) -> InputError:
    return InputError(f"{file} is damaged: {problem}; import the traffic again")


def _check_pellet(file: Path) -> None:
    with file.open("rb") as stream:
        header = stream.read(24)
    if header[:4] != b"\xd4\xc3\xb2\xa1" or header[20:] != (101).to_bytes(4, "little"):
        raise _damaged(file, "it is not a microsecond pcap of raw IP packets")


def _read_summary(file: Path) -> Summary:
    try:
        with file.open("rb") as stream:
            data = json.loads(stream.read(_MAX_SUMMARY_BYTES))
        version = data.get("formatVersion") if isinstance(data, dict) else None
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise InputError(f"{file}: format version {version} needs a newer pqdns")
        return Summary.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        raise _damaged(file, ": ".join([*map(str, first["loc"]), first["msg"]])) from None
    except (ValueError, RecursionError):
        raise _damaged(file, "it is not JSON") from None
