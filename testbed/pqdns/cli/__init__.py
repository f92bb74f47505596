"""The `pqdns` command: one file a verb. Each imports its heavy libraries only when it runs."""

import os
import sys
from collections.abc import Iterable
from importlib import import_module
from keyword import iskeyword
from typing import Annotated

import typer

from pqdns import __version__, processes
from pqdns.cli.output import fail, tell
from pqdns.errors import Failure, InputError, describe

#: In the order of the help. Each is a function in a file of the same name.
VERBS = (
    *("run", "rerun", "check", "up", "show", "compare", "regress", "export", "import", "sign"),
    *("verify", "sizes", "capacity", "report", "algorithms", "bench", "throughput", "upload"),
    *("fetch", "serve", "build", "doctor"),
)
#: What Typer makes of a KeyboardInterrupt.
_INTERRUPTED = 130


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"pqdns {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    pass


def application(verbs: Iterable[str] = VERBS) -> typer.Typer:
    app = typer.Typer(
        help="A testbed for post-quantum DNSSEC. Try: pqdns run demo",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for verb in verbs:
        name = f"{verb}_" if iskeyword(verb) else verb
        app.command(verb)(getattr(import_module(f"{__name__}.{name}"), name))
    return app


def main() -> None:
    processes.descriptor_limit()
    # OpenBLAS's spinning threads would only compete with what is being measured.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # The other verbs' options would only take time to load.
    app = application([verb for verb in sys.argv[1:2] if verb in VERBS] or VERBS)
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
