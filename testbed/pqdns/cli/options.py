"""Arguments that several verbs take."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_RUNS = Path("runs")


class BackendName(StrEnum):
    local = "local"
    kubernetes = "kubernetes"


ScenarioArgument = Annotated[
    str, typer.Argument(metavar="SCENARIO", help="A YAML file, or a shipped scenario's name.")
]
RunArgument = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="An id, a folder, an archive, `latest`, or a shipped builtin:NAME."
    ),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key, or choose an axis's values."),
]
RunsOption = Annotated[
    Path, typer.Option("--runs", metavar="DIR", envvar="PQDNS_RUNS", help="Where runs are kept.")
]
JobsOption = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Measure at most N cells side by side.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON document on stdout.")]
NumberOption = Annotated[
    list[str] | None,
    typer.Option("--number", metavar="NAME=N", help="Give an algorithm another DNSSEC number."),
]
DefineOption = Annotated[
    Path | None,
    typer.Option(
        "--define", metavar="FILE", help="YAML whose `modelled` or `plugin` is your own algorithm."
    ),
]
KskOption = Annotated[
    str | None, typer.Option(metavar="A", help="The KSK's algorithm, in place of --algorithm.")
]
ZskOption = Annotated[
    str | None, typer.Option(metavar="A", help="The ZSK's algorithm, in place of --algorithm.")
]
OriginOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The zone's name, if the file does not give it.")
]
NamespaceOption = Annotated[
    str | None,
    typer.Option(
        "--namespace", "-n", metavar="NAME", help="The platform chart's, if not the kube context's."
    ),
]
