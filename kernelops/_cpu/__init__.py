"""The CPU back end: checked NumPy arrays in, a native kernel or plain NumPy out."""

from . import blas as blas  # It registers itself with the native matmul.
