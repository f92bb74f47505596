"""The `pqdns` command: one file a verb. Each imports its heavy libraries only when it runs."""

import os
import sys
from typing import Annotated

import typer

from pqdns import __version__, processes
from pqdns.cli import (
    algorithms,
    bench,
    build,
    capacity,
    check,
    compare,
    doctor,
    export,
    fetch,
    import_,
    regress,
    report,
    rerun,
    run,
    serve,
    show,
    sign,
    sizes,
    throughput,
    up,
    upload,
    verify,
)
from pqdns.cli.output import fail, tell
from pqdns.errors import Failure, InputError, describe

app = typer.Typer(
    help="A testbed for post-quantum DNSSEC. Try: pqdns run demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

#: What Typer makes of a KeyboardInterrupt.
_INTERRUPTED = 130

for verb in (
    run.run,
    rerun.rerun,
    check.check,
    up.up,
    show.show,
    compare.compare,
    regress.regress,
    export.export,
    import_.import_,
    sign.sign,
    verify.verify,
    sizes.sizes,
    capacity.capacity,
    report.report,
    algorithms.algorithms,
    bench.bench,
    throughput.throughput,
    upload.upload,
    fetch.fetch,
    serve.serve,
    build.build,
    doctor.doctor,
):
    app.command(verb.__name__.rstrip("_").replace("_", "-"))(verb)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pqdns {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    processes.descriptor_limit()
    # OpenBLAS's spinning threads would only compete with what is being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        # Not standalone, so that a usage error too is one JSON document under --json.
        status = app(prog_name="pqdns", standalone_mode=False)
        if status == _INTERRUPTED:
            raise KeyboardInterrupt
        sys.stdout.flush()
        sys.exit(status)
    except typer.TyperException as error:
        usage = getattr(error, "ctx", None)
        if usage and sys.argv[1:]:
            fail(f"{error.format_message()}\nTry `{usage.command_path} --help`.")
        else:
            tell(error.format_message())
        sys.exit(2)
    except InputError as error:
        fail(describe(error))
        sys.exit(2)
    except (Failure, OSError, MemoryError) as error:
        fail(describe(error))
        sys.exit(1)
