"""`pqdns serve` becomes this, with its options as one JSON argument."""

import sys

from pqdns.errors import Failure, InputError, describe
from pqdns_api.config import Config
from pqdns_api.server import serve

if __name__ == "__main__":
    try:
        serve(Config.of(sys.argv[1]))
    except (InputError, Failure, OSError) as error:
        print(f"pqdns: {describe(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except KeyboardInterrupt:
        pass
