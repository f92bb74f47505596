from typing import Annotated

import typer

from pqdns.cli.options import DefineOption, JsonOption
from pqdns.cli.study import conduct, flag, listed
from pqdns.cli.study_output import FormatOption, OutputOption

_ALL = "Repeat it; all by default."


def throughput(
    algorithm: Annotated[
        list[str] | None, listed("A", "Repeat it; ecdsa-p256 and ml-dsa-44 by default.")
    ] = None,
    part: Annotated[list[str] | None, listed("tcp|servers|resolvers", _ALL)] = None,
    server: Annotated[list[str] | None, listed("NAME", _ALL)] = None,
    resolver: Annotated[list[str] | None, listed("NAME", _ALL)] = None,
    transport: Annotated[list[str] | None, listed("NAME", _ALL)] = None,
    rounds: Annotated[str | None, flag("N", "Repeats of everything; 1.")] = None,
    time: Annotated[str | None, flag("TIME", "For each of a server's rates; 1s.")] = None,
    queries: Annotated[
        str | None, flag("N", "Cache misses for each resolver's rate; 3000.")
    ] = None,
    define: DefineOption = None,
    form: FormatOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find each server's and resolver's highest rate, by transport and algorithm."""
    arguments = dict(locals())

    from pqdns.studies.throughput import Options, measure, view

    raise typer.Exit(0 if conduct(Options, measure, view, **arguments).sound else 1)
