"""The file to which each step's process appends what it starts and what came of that.

So a process that crashes or is ended loses nothing, and the next one goes on after it.
"""

import faulthandler
import json
import os
from pathlib import Path
from typing import Any

# What takes this long hangs. Its process ends with a traceback.
ITEM_SECONDS = 40
PASSED, FAILED, SKIPPED, STARTED = "passed", "failed", "skipped", "started"
# The time ran out during it. It counts as not yet run.
CUT_SHORT = "cut short"


class Journal:
    def __init__(self, path: Path, step: str) -> None:
        self.path, self.step = path, step

    @classmethod
    def of_this_process(cls) -> "Journal":
        return cls(Path(os.environ["GPU_CHECK_JOURNAL"]), os.environ["GPU_CHECK_STEP"])

    def environment(self) -> dict[str, str]:
        return {"GPU_CHECK_JOURNAL": str(self.path), "GPU_CHECK_STEP": self.step}

    def items(self) -> dict[str, dict[str, Any]]:
        """The last record of each of the step's items."""
        records = map(json.loads, self.path.read_text("utf-8").splitlines())
        last = {record["item"]: record for record in records if record["step"] == self.step}
        return {item: record for item, record in last.items() if record["outcome"] != CUT_SHORT}

    def start(self, item: str, is_ours: bool = True) -> None:
        self.write(item, STARTED, is_ours=is_ours)
        faulthandler.dump_traceback_later(ITEM_SECONDS, exit=True, file=2)

    def write(self, item: str, outcome: str, **details: Any) -> None:
        faulthandler.cancel_dump_traceback_later()
        record = {"step": self.step, "item": item, "outcome": outcome, **details}
        with self.path.open("a", encoding="utf-8") as file:
            file.write(f"{json.dumps(record)}\n")


def is_context_broken() -> bool:
    """After an illegal access, every call of CUDA in the process fails."""
    import cupy

    try:
        cupy.cuda.runtime.deviceSynchronize()
    except RuntimeError:
        return True
    return False
