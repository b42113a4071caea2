"""The asv plugin. It runs beside asv, and imports neither kernelops nor NumPy."""
