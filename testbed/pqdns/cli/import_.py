from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqdns.cli.options import JsonOption
from pqdns.cli.output import print_json, tell
from pqdns.report.progress import Display
from pqdns.text import counted, printable

if TYPE_CHECKING:
    from pqdns.traffic.folder import Summary


def import_(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="Captures, dnstap, query logs or lists of names, merged by time; - for stdin.",
        ),
    ],
    output: Annotated[Path, typer.Option("-o", "--output", metavar="DIR")],
    anonymize: Annotated[
        bool, typer.Option("--anonymize", help="Replace names too, keeping their shape.")
    ] = False,
    servers: Annotated[
        list[str] | None,
        typer.Option("--server", metavar="ADDRESS", help="Only queries to this server."),
    ] = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", help="Captures: the server's port, if not 53.")
    ] = None,
    rate: Annotated[
        float | None, typer.Option(metavar="N", help="Lists: queries a second; 100 by default.")
    ] = None,
    clients: Annotated[
        int | None, typer.Option(metavar="N", help="Lists: clients that take turns; 1 by default.")
    ] = None,
    queries: Annotated[
        int | None,
        typer.Option(
            metavar="N", help="Lists: draw this many by rank or count, not one for each line."
        ),
    ] = None,
    exponent: Annotated[
        float | None, typer.Option(metavar="S", help="Zipf's, for --queries; 1 by default.")
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For lists and --anonymize.")] = 1,
    as_json: JsonOption = False,
) -> None:
    """Turn captures, query logs or lists of names into traffic that a scenario can replay."""
    from pqdns.traffic.importing import Options, import_files

    options = Options(
        anonymize=anonymize,
        servers=tuple(servers or ()),
        port=port,
        rate=rate,
        clients=clients,
        queries=queries,
        exponent=exponent,
        seed=seed,
    )
    files = [Path("/dev/stdin") if file == Path("-") else file for file in files]
    reading = files[0].name if len(files) == 1 else counted(len(files), "file")
    with Display() as display:
        traffic = import_files(files, output, options, display.signing(f"Reading {reading}"))
    for warning in traffic.summary.warnings:
        tell(f"warning: {warning}")
    if as_json:
        print_json({"path": str(traffic.folder), **traffic.summary.model_dump()})
    else:
        print(printable(_report(traffic.summary, output)))


def _report(summary: "Summary", folder: Path) -> str:
    from pqdns.traffic.folder import REASONS

    def queries(number: int) -> str:
        return "1 query" if number == 1 else f"{number:,} queries"

    timing = f"{summary.timing} timing"
    if summary.whole_seconds:
        timing += ", spread evenly within each second"
    if summary.clients_modelled:
        timing += "; modelled clients"
    lines = [
        f"Read as: {', '.join(summary.formats)}",
        f"Wrote {folder}: {queries(summary.queries)} from {counted(summary.clients, 'client')} "
        f"over {summary.duration_ns / 1e9:,.1f} s ({timing})",
        f"{counted(summary.names, 'name')} in {counted(summary.domains, 'domain')}, "
        f"with {counted(summary.records, 'captured record')}; "
        + ("anonymized" if summary.anonymized else "not anonymized"),
    ]
    for heading, reasons in [
        (f"Skipped {queries(summary.skipped)}:", summary.skipped_because),
        (f"Lines or packets without a query, {summary.ignored:,}:", summary.ignored_because),
    ]:
        if reasons:
            lines += [heading, *(f"  {n:,} {REASONS[reason]}" for reason, n in reasons.items())]
    return "\n".join([*lines, f"To replay it, give a scenario: workload: {{traffic: {folder}}}"])
