from typing import Annotated

import typer

from pqdns.cli.options import (
    DEFAULT_RUNS,
    BackendName,
    JsonOption,
    NamespaceOption,
    RunsOption,
    ScenarioArgument,
    SetOption,
)
from pqdns.cli.output import tell
from pqdns.cli.progress import Display
from pqdns.cli.show import print_run
from pqdns.errors import BadInput, Failure


def run(
    source: ScenarioArgument,
    sets: SetOption = None,
    runs: RunsOption = DEFAULT_RUNS,
    backend: Annotated[BackendName, typer.Option(help="Where the nodes run.")] = BackendName.local,
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Measure at most N cells side by side.")
    ] = None,
    namespace: NamespaceOption = None,
    as_json: JsonOption = False,
) -> None:
    """Run every cell of a scenario, store the run and print the comparison."""
    from pqdns.scenario.load import load

    if namespace and backend is BackendName.local:
        raise BadInput("--namespace is for --backend kubernetes")
    scenario = load(source, sets or ())

    from pqdns.backends.local.topology import place
    from pqdns.experiment import runner
    from pqdns.remote import runner as remote

    interrupted = False
    with Display() as display:
        try:
            if backend is BackendName.kubernetes:
                display.folder = remote.run(scenario, runs, namespace, display, jobs)
            else:
                runner.run(scenario, runs, (backend.value, place), display, jobs)
        except KeyboardInterrupt:
            interrupted = True
    if display.folder is None:
        raise Failure("interrupted before anything was measured")

    from pqdns.report.plots import keep_plot

    plot = keep_plot(display.folder, tell)
    sound = print_run(display.folder, as_json)
    tell(f"Stored in {display.folder}" + (f", with {plot.name}" if plot else ""))
    raise typer.Exit(0 if sound and not interrupted else 1)
