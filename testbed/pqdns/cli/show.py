from pathlib import Path
from typing import TYPE_CHECKING

from pqdns.cli.options import DEFAULT_RUNS, JsonOption, RunArgument, RunsOption
from pqdns.cli.output import print_json

if TYPE_CHECKING:
    from pqdns.analysis.result import Result


def show(
    reference: RunArgument = "latest", runs: RunsOption = DEFAULT_RUNS, as_json: JsonOption = False
) -> None:
    """Print a stored run's results."""
    from pqdns.runs.transfer import find

    print_run(find(reference, runs), as_json)


def print_run(folder: Path, as_json: bool) -> None:
    from pqdns.analysis.result import result_of
    from pqdns.runs.reader import open_run

    print_result(result_of(open_run(folder)), as_json)


def print_result(result: "Result", as_json: bool) -> None:
    from pqdns.report import run_tables, terminal

    if as_json:
        print_json(result.model_dump(mode="json"))
    else:
        terminal.show(*run_tables.of_run(result))
