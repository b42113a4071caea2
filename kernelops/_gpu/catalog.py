"""The sources, and every kernel that can be launched from them. CI compiles this whole list."""

from importlib.resources import files

OPTIONS = ("--std=c++17",)
# By the dtype's name. Narrower types are converted to one of these first.
C_TYPES = {
    "float32": "float",
    "float64": "double",
    "complex64": "Complex<float>",
    "complex128": "Complex<double>",
    "int64": "Index",
    "uint64": "Count",
}
INVERSE_SIZES = (2, 4, 8, 12, 16, 24, 32)

_FLOATS = ("float", "double")
_INTEGERS = ("Index", "Count")
_INVERTIBLE = (*_FLOATS, "Complex<float>", "Complex<double>")


def _runs() -> list[str]:
    packed = [
        f"reduce_runs<{operator}, {pack}>"
        for t, lanes in [("float", 4), ("double", 2)]
        for operator in (
            f"Sum<{t}, double>",
            f"Product<{t}, double>",
            f"Extreme<{t}, true>",
            f"Extreme<{t}, false>",
        )
        for pack in (1, lanes)
    ]
    packed += [f"reduce_runs<DoubleAverage, {pack}>" for pack in (1, 2)]
    others = ["Sum<Count, Count>", "Product<Count, Count>"]
    others += ["Product<Complex<double>, Complex<double>>"]
    for t in _INTEGERS:
        others += [f"Extreme<{t}, true>", f"Extreme<{t}, false>", f"IntegerAverage<{t}>"]
    return packed + [f"reduce_runs<{operator}, 1>" for operator in others]


KERNELS = {
    "elementwise.cu": [f"map<{op}, {t}>" for op in ("Relu", "ReluGrad", "Add") for t in _FLOATS],
    "ids.cu": [
        "check_ids",
        "find_bounds",
        "count_keys",
        "assign_positions",
        "place_rows",
        "count_sizes",
    ],
    "ranks.cu": ["mark_ids", "count_marks", "rank_ids"],
    "segment_runs.cu": _runs(),
    "segment_scatter.cu": [f"{f}<{t}>" for f in ("scatter_rows", "finish_table") for t in _FLOATS],
    "matmul.cu": ["multiply_integers"],
    "inverse.cu": [f"invert_small<{t}, {size}>" for t in _INVERTIBLE for size in INVERSE_SIZES],
}
FILE_OF = {name: file for file, names in KERNELS.items() for name in names}


def source(file: str) -> str:
    """Return the source with its header inlined: CuPy's cache ignores changes to an #include."""
    folder = files(__package__) / "kernels"
    return "".join(
        f'#line 1 "{name}"\n{(folder / name).read_text()}' for name in ("common.cuh", file)
    )
