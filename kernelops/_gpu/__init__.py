"""The GPU back end: checked CuPy arrays in, launches on the current stream out.

Only `availability` and `catalog` can be imported without CuPy.
"""
