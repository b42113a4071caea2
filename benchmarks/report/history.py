"""Another name for `asv-paired history`."""

import sys

from asv_paired.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["history", *sys.argv[1:]]))
