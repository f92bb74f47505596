from typing import Annotated

import typer

from pqdns.cli.options import DEFAULT_RUNS, JobsOption, JsonOption, RunArgument, RunsOption
from pqdns.cli.run import conclude


def rerun(
    reference: RunArgument,
    resume: Annotated[
        bool, typer.Option("--resume", help="Measure only the rounds that it lacks, into it.")
    ] = False,
    trust: Annotated[
        bool, typer.Option("--trust", help="Let it load the plug-in or program that it names.")
    ] = False,
    runs: RunsOption = DEFAULT_RUNS,
    jobs: JobsOption = None,
    as_json: JsonOption = False,
) -> None:
    """Repeat a stored run here, on the zones and traffic inside it."""
    from pqdns.python_api.running import repeat

    conclude(lambda display: repeat(reference, runs, display, resume, trust, jobs), as_json)
