from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from pqdns.cli.options import (
    DEFAULT_RUNS,
    DefineOption,
    JsonOption,
    KskOption,
    OriginOption,
    RunsOption,
    ZskOption,
)
from pqdns.cli.output import tell
from pqdns.cli.study import TrafficOption, ZoneOption, conduct, flag, listed, options_of
from pqdns.cli.study_output import FormatOption, OutputOption, Outputs
from pqdns.errors import InputError

_NOT_MEASURED = ("form", "output", "as_json")


def _limit(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Limits")


def report(
    zone: ZoneOption = None,
    origin: OriginOption = None,
    traffic: TrafficOption = None,
    rate: Annotated[
        str | None, flag("N", "Queries a second at all your servers; a capture's own, or 1000.")
    ] = None,
    budget: Annotated[str | None, flag("TIME", "For the whole report; 10m by default.")] = None,
    draws: Annotated[str | None, flag("N", "The most replays of each option; 8.")] = None,
    added_ms: Annotated[str | None, _limit("MS", "Added wait at the 95th percentile; 100.")] = None,
    failed_percent: Annotated[str | None, _limit("P", "Added failures; 1.")] = None,
    signing_seconds: Annotated[str | None, _limit("S", "To sign, on one core; 3600.")] = None,
    zone_mb: Annotated[str | None, _limit("MB", "Of the signed zone file; 4000.")] = None,
    server_cores: Annotated[str | None, _limit("N", "At your query rate; 8.")] = None,
    protection: Annotated[str | None, _limit("none|keys|all", "The least; all.")] = None,
    deployable: Annotated[
        str | None, _limit("today|draft|research", "The least mature; research.")
    ] = None,
    firewalled_percent: Annotated[
        str | None, _limit("P", "Look-ups assumed to come from resolvers without TCP; 4.")
    ] = None,
    earlier: Annotated[
        Path | None,
        typer.Option("--from", metavar="FILE", help="Rank a report's JSON under other limits."),
    ] = None,
    algorithm: Annotated[
        list[str] | None, listed("A", "Repeat it, or say `all`. By default 13, and each draft.")
    ] = None,
    transport: Annotated[
        list[str] | None, listed("T", "By default native, and each that could do better.")
    ] = None,
    resolver: Annotated[list[str] | None, listed("R", "By default knot and bind.")] = None,
    anycast: Annotated[
        bool | None, typer.Option(help="Of your servers. By default only a TLD's are.")
    ] = None,
    profile: Annotated[str | None, flag("FILE", "Your resolvers' measured paths.")] = None,
    seed: Annotated[str | None, flag("N", "Of the look-ups, paths and loss; 1.")] = None,
    ksk: KskOption = None,
    zsk: ZskOption = None,
    current: Annotated[
        str | None, flag("A", "Today's algorithm: a signed zone's own, or else ecdsa-p256.")
    ] = None,
    denial: Annotated[
        str | None, flag("nsec|nsec3|nsec3-opt-out", "A signed zone's own, or else nsec.")
    ] = None,
    keys: Annotated[
        str | None, flag("split|combined", "A signed zone's own, or else split.")
    ] = None,
    lookups: Annotated[
        str | None, flag("N", "Single look-ups to time as well; 5, but none in a TLD.")
    ] = None,
    delay: Annotated[str | None, flag("TIME", "One way, for those; 10ms by default.")] = None,
    define: DefineOption = None,
    runs: RunsOption = DEFAULT_RUNS,
    form: FormatOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Which algorithm and transport to deploy in your zone, and what that would cost."""
    arguments = dict(locals())

    from pqdns.studies.report import Options, measure, ranked, stored, view
    from pqdns.studies.report.limits import ReportLimits

    given = {name: arguments.pop(name) for name in ReportLimits.model_fields}
    limits = options_of(ReportLimits, None, **given)
    del arguments["earlier"], arguments["runs"]
    if earlier is None:
        found = conduct(Options, partial(measure, runs=runs), view, limits=limits, **arguments)
        if found.recommendation and not (as_json or form):
            # The tables have pushed it off the screen.
            tell(found.recommendation.headline)
        raise typer.Exit(0 if found.sound else 1)

    if other := [k for k, v in arguments.items() if v is not None and k not in _NOT_MEASURED]:
        raise InputError(f"--from measures nothing, so it takes limits and not --{other[0]}")
    outputs = Outputs.of(form, output, as_json)
    found, _ = stored(earlier)
    assert found.recommendation
    changed = limits.model_dump(exclude_unset=True, by_alias=False)
    found = ranked(found, found.recommendation.limits.model_copy(update=changed))
    outputs.emit(found, view(found))
