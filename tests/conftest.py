import os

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
