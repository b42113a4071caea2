"""Another name for `asv-paired export`."""

import sys

from asv_paired.__main__ import main

if __name__ == "__main__":
    sys.exit(main(["export", *sys.argv[1:]]))
