"""Reads the stored probes, races and pipelines, and converts earlier shapes into today's."""

from pathlib import Path
from statistics import median
from typing import Any

from asv_paired.store import records


def probes(machine_folder: Path, problems: list[str]) -> list[list[dict[str, Any]]]:
    """Each run's header, and a line for each device and thread count. `call` may be None."""
    return [
        [first, *({"threads": first["threads"], "call": None} | line for line in lines)]
        for first, *lines in records.read_all(machine_folder, "limits", problems)
    ]


def pipelines(machine_folder: Path, problems: list[str]) -> list[list[Any]]:
    """Each run's header, and the time stamps of its rounds. `versions` may be empty."""
    return [
        [{"uncommitted_changes": False, "versions": {}} | first, *rounds]
        for first, *rounds in records.read_all(machine_folder, "pipeline", problems)
        if rounds
    ]


def races(machine_folder: Path, problems: list[str]) -> list[list[dict[str, Any]]]:
    """Each run's header and its cases.

    A case's `ratios` has each peer's ratio, followed by its interval if that was recorded.
    """
    return [
        [first, *(case | {"ratios": _ratios(case)} for case in cases)]
        for first, *cases in records.read_all(machine_folder, "peers", problems)
    ]


def _ratios(case: dict[str, Any]) -> dict[str, list[float]]:
    if "ratios" in case or not case["ratio"]:
        return dict(case.get("ratios", {}))
    # Format 1 began with one ratio, and only the times of the slower peers.
    best, samples = case["fastest_peer"], case.get("samples", {})
    return {best: [case["ratio"], *case.get("interval", ())]} | {
        label: [case["ratio"] * max(median(times) / median(samples[best]), 1)]
        for label, times in samples.items()
        if label != best and not label.startswith("kernelops")
    }
