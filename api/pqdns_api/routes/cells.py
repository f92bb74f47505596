"""Inside one cell: its rounds, its queries, their packets, and its chain of trust."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from pqdns.analysis import query_rows
from pqdns.analysis.chain import Chain, chain
from pqdns.analysis.sequence import PacketSequence, packets_of, sequence
from pqdns.analysis.timeline import Timeline, timeline
from pqdns.runs import capture, layout, shipped
from pqdns.runs.records import CellEntry, Record, Trial
from pqdns_api import downloads
from pqdns_api.refusals import not_found
from pqdns_api.service import Served

router = APIRouter(prefix="/api/runs/{id}/cells/{cell}", tags=["cells"])

MAX_PAGE = 1_000
_MAX_NUMBER = 2**31 - 1

Number = Annotated[int, Path(ge=0, le=_MAX_NUMBER)]


class CellDetail(Record):
    cell: CellEntry
    #: The finished rounds, with their self-checks.
    trials: list[Trial]
    #: The rounds that kept a pcap.
    captured: list[int]


@router.get("")
def get_cell(service: Served, id: str, cell: str) -> CellDetail:
    with service.library.reading(id, cell) as run:
        trials = run.trials[cell]
        folders = {t.round: layout.round_folder(run.folder, cell, t.round) for t in trials}
        captured = [n for n, folder in folders.items() if (folder / layout.CAPTURE).is_file()]
        return CellDetail(cell=run.cell(cell), trials=trials, captured=captured)


@router.get("/chain")
def get_chain(service: Served, id: str, cell: str) -> Chain:
    with service.library.reading(id, cell) as run:
        return chain(run, cell)


@router.get("/queries")
def list_queries(
    service: Served,
    id: str,
    cell: str,
    order: query_rows.Order = "sent",
    outcome: query_rows.Outcome = "all",
    name: Annotated[str, Query(max_length=255, description="Part of the name.")] = "",
    offset: Annotated[int, Query(ge=0, le=_MAX_NUMBER)] = 0,
    limit: Annotated[int, Query(ge=1, le=MAX_PAGE)] = 50,
) -> query_rows.QueryPage:
    with service.library.reading(id, cell) as run:
        return query_rows.page(run.table("queries", cell), order, outcome, name, offset, limit)


@router.get("/ladder")
def pick_sequence(
    service: Served, id: str, cell: str, pick: query_rows.Pick = "median"
) -> PacketSequence:
    """The median, slowest, fastest or first failed query, or the median that asked a server."""
    with service.library.reading(id, cell) as run:
        found = query_rows.pick(run.table("queries", cell), pick)
    if found is None:
        raise not_found(f"this cell has no {'failed' if pick == 'failed' else 'answered'} query")
    return get_sequence(service, id, cell, *found)


@router.get("/rounds/{round}/queries/{query}/ladder")
def get_sequence(
    service: Served, id: str, cell: str, round: Number, query: Number
) -> PacketSequence:
    with service.library.reading(id, cell) as run:
        if found := sequence(run, cell, round, query):
            if run.manifest.shipped and not found.packets:
                raise not_found(shipped.FEW_PACKETS)
            return found
    raise not_found(f"round {round} of this cell has no query {query}")


@router.get(
    "/rounds/{round}/queries/{query}/pcap", response_class=Response, responses=downloads.FILE
)
def get_pcap(service: Served, id: str, cell: str, round: Number, query: Number) -> Response:
    """The sequence's packets, dropped ones too. The whole round's is among the run's files."""
    with service.library.reading(id, cell) as run:
        file = layout.round_folder(run.folder, cell, round) / layout.CAPTURE
        if not file.is_file():
            raise not_found("this round kept no pcap; run it again with `capture: true`")
        packets = packets_of(run, cell, round, query)
        if packets.is_empty():
            raise not_found(f"round {round} of this cell has no packets of a query {query}")
        return Response(
            capture.excerpt(file, packets),
            media_type="application/vnd.tcpdump.pcap",
            headers=downloads.headers(f"{cell}-round-{round}-query-{query}.pcap"),
        )


@router.get("/rounds/{round}/timeline")
def get_timeline(service: Served, id: str, cell: str, round: Number) -> Timeline:
    with service.library.reading(id, cell) as run:
        if found := timeline(run, cell, round):
            return found
    raise not_found("only a sound round of replayed traffic has a timeline")
