"""Starts the command, so that Ctrl-C, SIGTERM or SIGHUP ends it cleanly from the first moment."""

import gc
import sys

from pqdns import interrupts


def main() -> None:
    # Imports and plans make many objects that last. At the default of 700, Python would keep
    # looking through them for garbage.
    gc.set_threshold(20_000)
    try:
        with interrupts.on_signals():
            from pqdns import cli

            cli.main()
    except KeyboardInterrupt:
        from pqdns.cli.output import fail

        fail("interrupted")
        # From `regress`, 1 means "worse".
        sys.exit(2 if sys.argv[1:2] == ["regress"] else 1)
    finally:
        # Spares Python a last search on its way out.
        gc.freeze()


if __name__ == "__main__":
    main()
