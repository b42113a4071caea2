"""The exit codes of all commands."""

PASSED = 0
# A mistake in a command. The gate keeps this code for a regression, so its mistakes are BROKEN.
ERROR = REGRESSION = 1
# A build or a benchmark has failed, or the tracker has crashed.
BROKEN = 2
IN_DOUBT = 3
INTERRUPTED = 130
