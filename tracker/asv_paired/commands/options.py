"""Options that several commands share, and warnings about options that have no effect."""

import argparse
import os
from collections.abc import Mapping, Sequence
from typing import Any

from .. import asv_compat
from ..cases import Case
from ..errors import UserError

SAMPLING = ("number", "repeat", "sample_time", "warmup_time")


def add_testbed_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the options that choose the environment and the machine, under asv's names."""
    parser.add_argument(
        "-E", "--environment", dest="env_spec", action="append", default=[], help="as asv's"
    )
    parser.add_argument(
        "--python", dest="env_spec", action="append", type=":{}".format, help="as asv's"
    )
    parser.add_argument("-m", "--machine", help="as asv's")
    parser.set_defaults(launch_method=None)


def budget_seconds(default: float) -> float:
    budget = os.environ.get("BENCH_BUDGET", "").strip()
    if budget and not budget.isdecimal():
        raise UserError(f"BENCH_BUDGET must be a whole number of seconds, not {budget!r}.")
    return float(budget or default)


def is_experiment(attributes: Mapping[str, Any]) -> bool:
    """Whether -a changes how calls are sampled. Such ratios cannot be chained with the others."""
    return any(name in attributes for name in SAMPLING)


def warn_of_idle_attributes(attributes: Mapping[str, Any], cases: Sequence[Case]) -> None:
    if "version" in attributes:
        asv_compat.warn("-a version has no effect: a benchmark's version is set in its file.")
    others = {
        case.name
        for case in cases
        if case.benchmark.get("type") != "time" and not case.benchmark.get("has_own_loop")
    }
    if others and (given := [f"-a {name}" for name in SAMPLING if name in attributes]):
        more = f" and {len(others) - 1} more" if len(others) > 1 else ""
        asv_compat.warn(
            f"{', '.join(given)}: no effect on {min(others)}{more}. "
            "Only benchmarks that time a call are sampled that way; -a rounds holds for all."
        )


def warn_of_idle_options(command: str, reasons: Mapping[str, str]) -> None:
    """Warn of given options that have no effect. `reasons` is keyed by asv's argument names."""
    for name in sorted(asv_compat.given_options(*reasons)):
        option = name.replace("_", "-")
        asv_compat.warn(f"--{option} has no effect on `asv {command}`: {reasons[name]}.")
