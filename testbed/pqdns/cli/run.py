from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from pqdns.cli.options import (
    DEFAULT_RUNS,
    BackendName,
    JobsOption,
    JsonOption,
    NamespaceOption,
    RunsOption,
    ScenarioArgument,
    SetOption,
)
from pqdns.cli.output import tell
from pqdns.cli.show import print_result
from pqdns.errors import Failure, InputError
from pqdns.report.progress import Display

if TYPE_CHECKING:
    from pqdns.python_api.running import Measured


def run(
    source: ScenarioArgument,
    sets: SetOption = None,
    runs: RunsOption = DEFAULT_RUNS,
    backend: Annotated[BackendName, typer.Option(help="Where the nodes run.")] = BackendName.local,
    jobs: JobsOption = None,
    namespace: NamespaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run every cell of a scenario, store the run and print the comparison."""
    from pqdns.scenario.load import load

    if namespace and backend is BackendName.local:
        raise InputError("--namespace is for --backend kubernetes")
    scenario = load(source, sets or ())

    from pqdns.python_api.running import measure

    conclude(lambda shown: measure(scenario, runs, shown, backend.value, jobs, namespace), as_json)


def conclude(work: Callable[[Display], "Measured"], as_json: bool) -> None:
    """Prints what was measured, even after an interrupt."""
    from pqdns.report.plots import PLOT, keep_plot

    with Display() as display:
        try:
            stored, result = work(display)
        except KeyboardInterrupt:
            if display.folder is None:
                raise Failure("interrupted before anything was measured") from None
            stored, result = keep_plot(display.folder, display.say)
    print_result(result, as_json)
    folder = stored.folder
    tell(f"Stored in {folder}" + (f", with {PLOT}" if (folder / PLOT).exists() else ""))
    raise typer.Exit(0 if result.sound else 1)
