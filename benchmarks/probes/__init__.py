"""Measures the limits of the machine, with loops that share nothing with the kernels."""
