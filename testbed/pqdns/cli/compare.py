from typing import Annotated

import typer

from pqdns.cli.options import DEFAULT_RUNS, JsonOption, RunsOption
from pqdns.cli.output import print_json


def compare(
    references: Annotated[list[str], typer.Argument(metavar="RUN...", help="Ids or folders.")],
    baseline: Annotated[
        str | None,
        typer.Option(metavar="CELL", help="Set every cell against this one of the first run."),
    ] = None,
    runs: RunsOption = DEFAULT_RUNS,
    as_json: JsonOption = False,
) -> None:
    """Set cells against their counterparts in the first run, or one run's against one of them."""
    from pqdns.analysis import comparison
    from pqdns.report import terminal
    from pqdns.report.comparison import table
    from pqdns.runs.reader import open_run
    from pqdns.runs.transfer import find

    compared = comparison.compare([open_run(find(r, runs)) for r in references], baseline)
    if as_json:
        print_json(compared.model_dump(mode="json"))
    else:
        terminal.show(table(compared))
