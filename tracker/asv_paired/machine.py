"""Names a machine by its hardware, so that a series compares like with like on any host."""

import math
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path


def describe_machine() -> dict[str, str]:
    """asv's fields for this machine. A changed field splits a series, so none has a version."""
    cpu, cores, gpu = processor(), os.cpu_count() or 1, ask_gpu("name")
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


def usable_cores(root: Path = Path("/")) -> int:
    """The number of cores that this process may use, by its affinity and its cgroups' quotas."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    limits = [cores or 1]
    mount = root / "sys/fs/cgroup"
    for controllers, group in re.findall(
        r"(?m)^\d+:(.*?):/(.*)$", _read(root / "proc/self/cgroup")
    ):
        if not controllers:
            folder, files = mount, ["cpu.max"]
        elif "cpu" in controllers.split(","):  # cgroup version 1
            folder, files = mount / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        for level in (Path(group), *Path(group).parents):
            text = " ".join(_read(folder / level / file) for file in files)
            if quota := re.fullmatch(r"([1-9]\d*)\s+([1-9]\d*)\s*", text):
                limits.append(math.ceil(int(quota[1]) / int(quota[2])))
    return min(limits)


def processor() -> str:
    fields = dict(re.findall(r"^([^\t\n]+)\t*: (.+)$", _read("/proc/cpuinfo"), re.MULTILINE))
    name = fields.get("model name") or _output("sysctl", "-n", "machdep.cpu.brand_string")
    name = re.sub(r"\((R|TM)\)|@.*|\b(CPU|Processor)\b", "", name or platform.machine())
    # Virtual machines give chips of different generations one name.
    keys = ("cpu family", "model", "CPU implementer", "CPU part")
    return " ".join([*name.split(), ".".join(fields[key] for key in keys if key in fields)]).strip()


def ask_gpu(field: str) -> str:
    return _output("nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader").partition("\n")[0]


def _read(path: str | Path) -> str:
    return Path(path).read_text(errors="replace") if os.access(path, os.R_OK) else ""


def _output(*command: str) -> str:
    if not shutil.which(command[0]):
        return ""
    process = subprocess.run(command, capture_output=True, text=True)
    return process.stdout.strip() if process.returncode == 0 else ""
