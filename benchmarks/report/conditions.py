"""Run as a script in a benchmark environment, prints what a timing there depends on.

Neither value depends on the commit: the ISA is what the processor offers, or KERNELOPS_ISA.
"""

import importlib
import json
import os


def conditions() -> dict[str, str]:
    features = importlib.import_module("numpy._core._multiarray_umath").__cpu_features__
    best = "avx512" if features.get("AVX512BW") else "avx2" if features.get("AVX2") else "baseline"
    libraries = importlib.import_module("threadpoolctl").threadpool_info()
    blas = [
        x.get("architecture") or x["internal_api"] for x in libraries if x["user_api"] == "blas"
    ]
    return {
        "BENCH_ISA": os.environ.get("KERNELOPS_ISA", "").strip().lower() or best,
        "BENCH_BLAS": blas[0] if blas else "unknown",
    }


if __name__ == "__main__":
    print(json.dumps(conditions()))
