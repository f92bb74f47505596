from pathlib import Path

from pqdns.cli.options import DEFAULT_RUNS, JsonOption, RunArgument, RunsOption
from pqdns.cli.output import print_json


def show(
    reference: RunArgument = "latest", runs: RunsOption = DEFAULT_RUNS, as_json: JsonOption = False
) -> None:
    """Print a stored run's results."""
    from pqdns.runs.transfer import find

    print_run(find(reference, runs), as_json)


def print_run(folder: Path, as_json: bool) -> bool:
    """Returns whether the run is whole, with no cell invalid or in error."""
    from pqdns.analysis.result import result_of
    from pqdns.report import run_tables, terminal
    from pqdns.runs.reader import open_run

    result = result_of(open_run(folder))
    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        terminal.show(*run_tables.of_run(result))
    return result.sound
