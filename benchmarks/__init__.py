"""The asv suite, and the comparisons with other libraries."""

import sys
from pathlib import Path

# The tracker of this checkout, so that asv is all that needs installing.
sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tracker"))
