"""Starts the command, so that Ctrl-C, SIGTERM or SIGHUP ends it cleanly from the first moment."""

import sys

from pqdns import interrupts


def main() -> None:
    try:
        with interrupts.on_signals():
            from pqdns import cli

            cli.main()
    except KeyboardInterrupt:
        from pqdns.cli.output import fail

        fail("interrupted")
        # From `regress`, 1 means "worse".
        sys.exit(2 if sys.argv[1:2] == ["regress"] else 1)


if __name__ == "__main__":
    main()
