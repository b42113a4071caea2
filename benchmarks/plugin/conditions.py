"""Run as a script in a benchmark environment, prints what a timing there depends on.

None of it depends on the commit: the ISA is what the processor offers, or KERNELOPS_ISA.
"""

import importlib
import json
import os
import platform
import subprocess
import sysconfig
from importlib import metadata


def conditions() -> dict[str, str]:
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    # As the extension asks. A build for an ISA that it then refuses would measure plain NumPy.
    needs = {"avx512": ("AVX512F", "AVX512DQ", "AVX512VL", "AVX512BW"), "avx2": ("AVX2", "FMA3")}
    best = next((x for x, y in needs.items() if all(map(features.get, y))), "baseline")
    libraries = importlib.import_module("threadpoolctl").threadpool_info()
    blas = [
        x.get("architecture") or x["internal_api"] for x in libraries if x["user_api"] == "blas"
    ]
    return {
        "BENCH_ISA": os.environ.get("KERNELOPS_ISA", "").strip().lower() or best,
        "BENCH_BLAS": blas[0] if blas else "unknown",
    }


def tools() -> dict[str, str]:
    compiler = os.environ.get("CXX") or sysconfig.get_config_var("CXX") or "c++"
    build = importlib.import_module("numpy").show_config(mode="dicts")
    blas = build.get("Build Dependencies", {}).get("blas", {})
    installed = {x.name: x.version for x in metadata.distributions()}
    wanted = sorted(x for x in installed if x.startswith(("numpy", "cupy", "cuda-toolkit", "asv")))
    return {
        "Compiler": subprocess.getoutput(f"{compiler} --version").partition("\n")[0],
        "BLAS": f"{blas.get('name', 'unknown')} {blas.get('version', '')}".strip(),
        "Python": platform.python_version(),
        **{name: installed[name] for name in wanted},
    }


if __name__ == "__main__":
    print(json.dumps([conditions(), tools()]))
