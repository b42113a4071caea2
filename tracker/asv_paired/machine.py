"""Names a machine by its hardware, so that a series compares like with like on any host."""

import configparser
import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def describe_machine() -> dict[str, str]:
    """Return asv's fields. Each of them splits a series, so none changes with an update."""
    cpu, cores, gpu = _cpu(), os.cpu_count() or 1, _ask_gpu("name")
    name = "-".join(re.findall(r"[A-Za-z0-9.]+", f"{cpu} {cores} cores {gpu}"))
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return {
        "machine": name,
        "os": platform.system(),
        "arch": platform.machine(),
        "cpu": cpu,
        "num_cpu": str(cores),
        "ram": f"{math.ceil(memory / 2**30)}GB",
        **({"gpu": gpu} if gpu else {}),
    }


def usable_cores() -> int:
    """KERNELOPS_NUM_THREADS if it is set, or else the cores that this process may use."""
    if (chosen := os.environ.get("KERNELOPS_NUM_THREADS", "").strip()).isdecimal():
        return int(chosen)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    quota = re.match(r"(\d+) (\d+)", _read("/sys/fs/cgroup/cpu.max"))
    return min(cores or 1, math.ceil(int(quota[1]) / int(quota[2]))) if quota else cores or 1


def cupy_requirements() -> list[str]:
    """The extra of setup.cfg that suits this machine's driver and card; nothing without a GPU."""
    if not (driver := re.match(r"\d+", _ask_gpu("driver_version"))):
        return []
    capability = re.match(r"\d+\.\d+", _ask_gpu("compute_cap"))
    # CUDA 13 needs driver 580, and has dropped the cards before Turing.
    new = int(driver[0]) >= 580 and capability and float(capability[0]) >= 7.5
    metadata = configparser.ConfigParser()
    metadata.read(Path(__file__).parents[2] / "setup.cfg")
    return metadata["options.extras_require"]["cuda13" if new else "cuda12"].split()


def _cpu() -> str:
    fields = dict(re.findall(r"^([^\t\n]+)\t*: (.+)$", _read("/proc/cpuinfo"), re.MULTILINE))
    name = fields.get("model name") or _output("sysctl", "-n", "machdep.cpu.brand_string")
    name = re.sub(r"\((R|TM)\)|@.*|\b(CPU|Processor)\b", "", name or platform.machine())
    # Virtual machines give chips of different generations one name.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    return " ".join([*name.split(), ".".join(fields[key] for key in keys if key in fields)]).strip()


def _ask_gpu(field: str) -> str:
    return _output("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader").partition("\n")[0]


def _read(path: str) -> str:
    return Path(path).read_text() if os.access(path, os.R_OK) else ""


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, capture_output=True, text=True)
    return process.stdout.strip() if process.returncode == 0 else ""
