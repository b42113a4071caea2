"""Stores, reads and shows results. It runs beside asv, and imports neither kernelops nor NumPy."""
