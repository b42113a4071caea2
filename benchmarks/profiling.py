"""Another name for `asv-paired profile`."""

import sys

from asv_paired.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["profile", *sys.argv[1:]]))
