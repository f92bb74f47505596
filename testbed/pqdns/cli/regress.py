import sys
from pathlib import Path
from typing import Annotated

import typer

from pqdns.cli.options import DEFAULT_RUNS, JsonOption, RunArgument, RunsOption
from pqdns.cli.output import deliver, fail, print_json
from pqdns.errors import describe

#: As with diff and cmp, 1 is a verdict, and 2 is that there is none.
WORSE, NO_VERDICT = 1, 2


def regress(
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help="An id or a folder.")],
    reference: RunArgument,
    markdown: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a Markdown report too.")
    ] = None,
    junit: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a JUnit XML report too.")
    ] = None,
    runs: RunsOption = DEFAULT_RUNS,
    as_json: JsonOption = False,
) -> None:
    """Exit 1 if RUN is worse than BASELINE in outcomes, bytes, time or CPU, and 2 on any error."""
    try:
        passed = _judge(baseline, reference, markdown, junit, runs, as_json)
        sys.stdout.flush()
    # Rich answers a closed pipe with SystemExit(1), and a panic in Polars is no Exception.
    except BaseException as error:
        known = {KeyboardInterrupt: "interrupted", SystemExit: "its output was closed"}
        fail(known.get(type(error)) or describe(error))
        raise typer.Exit(NO_VERDICT) from None
    raise typer.Exit(0 if passed else WORSE)


def _judge(
    baseline: str,
    reference: str,
    markdown: Path | None,
    junit: Path | None,
    runs: Path,
    as_json: bool,
) -> bool:
    from pqdns.regression import gate, reports
    from pqdns.report import terminal
    from pqdns.runs.reader import open_run
    from pqdns.runs.transfer import find

    judgement = gate.judge(open_run(find(baseline, runs)), open_run(find(reference, runs)))
    if markdown:
        deliver(reports.markdown(judgement), markdown)
    if junit:
        deliver(reports.junit(judgement), junit)
    if as_json:
        print_json(judgement.model_dump(mode="json"))
    else:
        terminal.show(reports.summary(judgement))
    return judgement.passed
