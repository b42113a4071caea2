"""The stored runs of `make peers`. A later run of a case replaces an earlier one."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from asv_paired.store import records


@dataclass
class PeerTable:
    """Runs on one machine, with the same libraries in the same versions."""

    versions: dict[str, str]
    cases: dict[str, dict[str, Any]] = field(default_factory=dict)

    def ratios(self, family: str) -> list[float]:
        return [x["ratio"] for x in self.cases.values() if x["family"].split()[0] == family]

    def by_family(self) -> list[dict[str, Any]]:
        groups = defaultdict(list)
        for case in sorted(self.cases.values(), key=lambda x: x["ratio"]):
            groups[case["family"]].append(case)
        return [
            {
                "family": family,
                "cases": cases,
                "mean": geometric_mean(x["ratio"] for x in cases),
                "lost": sum(x["ratio"] < 1 for x in cases),
            }
            for family, cases in sorted(groups.items())
        ]


def load(machine_folder: Path, isa: str, problems: list[str]) -> list[PeerTable]:
    """The tables for this ISA. The one with the most peers comes first, and then the newest."""
    tables: dict[str, PeerTable] = {}
    for first, *cases in records.read_all(machine_folder, "peers", problems):
        if isa in first["versions"]["kernelops"]:
            key = repr(first["versions"])
            table = tables[key] = tables.pop(key, PeerTable(first["versions"]))
            run = {x: first[x] for x in ("date", "commit", "uncommitted_changes")}
            table.cases |= {case["case"]: case | run for case in cases if case["ratio"]}
    found = [table for table in reversed(tables.values()) if table.cases]
    return sorted(found, key=lambda table: -len(table.versions))
