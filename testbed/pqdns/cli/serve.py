import json
import os
import sys
from importlib.util import find_spec
from typing import Annotated

import typer

from pqdns.cli.options import DEFAULT_RUNS, BackendName, RunsOption
from pqdns.errors import Failure

SERVICE = "pqdns_api"


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but loopback needs a token in $PQDNS_TOKEN.")
    ] = "127.0.0.1",
    runs: RunsOption = DEFAULT_RUNS,
    prometheus: Annotated[
        bool, typer.Option("--prometheus", help="Start a Prometheus that watches the runs.")
    ] = False,
    prometheus_port: Annotated[
        int, typer.Option(min=0, max=65535, metavar="PORT", help="Its port, on loopback.")
    ] = 9090,
    grafana_url: Annotated[
        str | None,
        typer.Option(metavar="URL", envvar="PQDNS_GRAFANA_URL", help="A Grafana to link to."),
    ] = None,
    backend: Annotated[
        BackendName, typer.Option(help="`kubernetes` is for the platform chart's pod.")
    ] = BackendName.local,
) -> None:
    """Serve the dashboard and the HTTP API."""
    if find_spec(SERVICE) is None:
        raise Failure("this installation lacks the service; in a checkout, run: make setup")
    options = {"host": host.strip("[]"), "port": port, "runs": str(runs), "backend": backend}
    options |= {
        "prometheusPort": prometheus_port if prometheus else None,
        "grafanaUrl": grafana_url,
    }
    # The service imports pqdns, so pqdns does not import it.
    os.execv(sys.executable, [sys.executable, "-P", "-m", SERVICE, json.dumps(options)])
