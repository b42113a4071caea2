"""Another name for `asv-paired history`."""

import sys

from asv_paired.commands.history import main

if __name__ == "__main__":
    sys.exit(main())
