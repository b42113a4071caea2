import importlib.util
import os
import sys
from unittest.mock import MagicMock

import pytest

# `make gpu-check` needs only pytest. Without Hypothesis it skips the property-based tests.
if importlib.util.find_spec("hypothesis") is None:
    _skip = pytest.mark.skip(reason="needs Hypothesis")
    sys.modules["hypothesis"] = MagicMock(given=lambda *args, **options: _skip)
    sys.modules["hypothesis.extra.numpy"] = MagicMock()

from hypothesis import HealthCheck, settings

# The `backend` fixture only switches ISA and threads, so sharing it between examples is safe.
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("KERNELOPS_TEST_EXAMPLES", "60")),
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")
