"""Names a machine by its hardware, so that a series compares like with like on any host."""

import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def describe_machine() -> dict[str, str]:
    """Return asv's fields. Each of them splits a series, so none changes with an update."""
    cpu, cores = _cpu(), os.cpu_count() or 1
    name = "-".join(re.findall(r"[A-Za-z0-9.]+", f"{cpu} {cores} cores {_gpu()}"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "machine": name,
        "os": platform.system(),
        "arch": platform.machine(),
        "cpu": cpu,
        "num_cpu": str(cores),
        "ram": f"{math.ceil(memory / 2**30)}GB",
    }


def usable_cores() -> int:
    """KERNELOPS_NUM_THREADS if it is set, or else the cores that this process may use."""
    if (chosen := os.environ.get("KERNELOPS_NUM_THREADS", "").strip()).isdecimal():
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = re.match(r"(\d+) (\d+)", _read("/sys/fs/cgroup/cpu.max"))
    return min(cores or 1, math.ceil(int(quota[1]) / int(quota[2]))) if quota else cores or 1


def _cpu() -> str:
    fields = dict(re.findall(r"^([^\t\n]+)\t*: (.+)$", _read("/proc/cpuinfo"), re.MULTILINE))
    name = fields.get("model name") or _output("sysctl", "-n", "machdep.cpu.brand_string")
    name = re.sub(r"\((R|TM)\)|@.*|\b(CPU|Processor)\b", "", name or platform.machine())
    # Virtual machines give chips of different generations one name.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    return " ".join([*name.split(), ".".join(fields[key] for key in keys if key in fields)]).strip()


def _gpu() -> str:
    return _output("nvidia-smi", "--query-gpu=name", "--format=csv,noheader").partition("\n")[0]


def _read(path: str) -> str:
    return Path(path).read_text() if os.access(path, os.R_OK) else ""


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, capture_output=True, text=True)
    return process.stdout.strip() if process.returncode == 0 else ""
