"""The asv suite, and the comparisons with other libraries."""

import sys
from pathlib import Path

if sys.version_info < (3, 11):  # noqa: UP036 (asv itself runs on older ones)
    sys.exit(f"kernelops needs Python 3.11 or later, and this is {sys.version.split()[0]}.")

# The tracker of this checkout, so that asv is all that needs installing.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tracker"))
