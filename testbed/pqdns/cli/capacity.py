from typing import Annotated

import typer

from pqdns.cli.options import DEFAULT_RUNS, DefineOption, JsonOption, RunsOption
from pqdns.cli.study import AlgorithmsOption, conduct, flag, listed
from pqdns.cli.study_output import FormatOption, OutputOption


def capacity(
    profile: Annotated[
        str | None, flag("ams|til|utr", "Published parameters; ams by default.")
    ] = None,
    run: Annotated[str | None, flag("RUN", "Fit the parameters to this replay.")] = None,
    cell: Annotated[list[str] | None, listed("ID", "The run's cells to fit.")] = None,
    against: Annotated[str | None, flag("RUN", "Check the prediction on another replay.")] = None,
    queries: Annotated[str | None, flag("Q", "Outgoing queries a second.")] = None,
    signed_share: Annotated[
        str | None, flag("P", "The share of domains signed: 0.25 or 25%.")
    ] = None,
    adoption: Annotated[
        str | None, flag("uniform|popular-first", "Which domains those are.")
    ] = None,
    exponent: Annotated[
        str | None, flag("S", "Of a profile's Zipf popularity; 1 by default.")
    ] = None,
    keys: Annotated[str | None, flag("split|combined", "Of the domains.")] = None,
    algorithm: AlgorithmsOption = None,
    verify_rate: Annotated[
        list[str] | None, flag("N", "Verifications a second on a core of yours.")
    ] = None,
    cores: Annotated[str | None, flag("N", "For the tipping point; 1.")] = None,
    national_queries: Annotated[
        str | None, flag("N", "Clients' queries a second; a million.")
    ] = None,
    national_cache_hits: Annotated[
        str | None, flag("P", "Its cache hit ratio; the profile's.")
    ] = None,
    define: DefineOption = None,
    runs: RunsOption = DEFAULT_RUNS,
    form: FormatOption = None,
    output: OutputOption = None,
    as_json: JsonOption = False,
) -> None:
    """Model a resolver's validations a second, and the cores that each algorithm needs."""
    arguments = dict(locals())

    from pqdns.runs.transfer import find
    from pqdns.studies.capacity import Options, measure, view

    del arguments["runs"]
    arguments["run"] = run and str(find(run, runs))
    arguments["against"] = against and str(find(against, runs))
    raise typer.Exit(0 if conduct(Options, measure, view, **arguments).sound else 1)
