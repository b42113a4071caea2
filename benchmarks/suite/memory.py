"""Peak memory. A copy of an input, or scratch that grows with it, shows as a step."""

from .harness import DEVICES, Case, DeviceMemoryBenchmark, MemoryBenchmark
from .matmul import product
from .matrix_inverse import pivoting_case
from .skewed_segments import reduction_case
from .sparse_segment_mean_grad import gradient_case

CASES = {
    "segment_sum": reduction_case("segment", "500000x64>1000", "sum"),
    "unsorted_segment_mean": reduction_case("unsorted_segment", "500000x64>100000", "mean"),
    "sparse_segment_sum": reduction_case("sparse_segment", "500000x128>5000", "sum"),
    "sparse_segment_mean_grad": gradient_case(200_000, "high"),
    "matmul": product("20x20000x1600 TT", "float32"),
    "matrix_inverse": pivoting_case("256x256x256"),
}


class PeakMemory(MemoryBenchmark):
    """One call on inputs of 50 to 130 MB."""

    params = (list(CASES), DEVICES)

    def case(self, operation: str, device: str) -> Case:
        return CASES[operation]


class DeviceMemory(DeviceMemoryBenchmark):
    """The same calls on a GPU, without their inputs."""

    params = (list(CASES), ["gpu"])

    def case(self, operation: str, device: str) -> Case:
        return CASES[operation]
