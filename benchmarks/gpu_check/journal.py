"""The file to which each step's process appends what it starts and what came of that.

So a process that crashes or is ended loses nothing, and the next one goes on after it.
"""

import faulthandler
import json
import os
import time
from collections import Counter
from pathlib import Path
from typing import Any

# After this long, an item's process ends with a traceback. The item may only have been compiling,
# and CuPy keeps what is compiled on disk. So it gets further tries, each with twice the time.
ITEM_SECONDS = 40
PASSED, FAILED, SKIPPED, STARTED = "passed", "failed", "skipped", "started"
# The step's time, or the item's own, ran out during an item. The item counts as not yet run.
CUT_SHORT, TOO_SLOW = "cut short", "too slow"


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
        last = {record["item"]: record for record in self._records()}
        return {x: y for x, y in last.items() if y["outcome"] not in (CUT_SHORT, TOO_SLOW)}

    def _records(self) -> list[dict[str, Any]]:
        records = map(json.loads, self.path.read_text("utf-8").splitlines())
        return [record for record in records if record["step"] == self.step]

    def slow_tries(self) -> Counter[str]:
        """Count each item's timeouts. Such items run last, so that a hang delays no other."""
        return Counter(x["item"] for x in self._records() if x["outcome"] == TOO_SLOW)

    def start(self, item: str, is_ours: bool = True) -> None:
        tries = self.slow_tries()[item]
        seconds = ITEM_SECONDS * 2**tries
        self.write(item, STARTED, is_ours=is_ours, tries=tries, deadline=time.time() + seconds)
        faulthandler.dump_traceback_later(seconds, exit=True, file=2)

    def forgive_hangs(self) -> None:
        for item in [x for x, record in self.items().items() if record.get("has_hung")]:
            self.write(item, TOO_SLOW)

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
