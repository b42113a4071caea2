"""What kernelops adds to the tracker. It runs beside asv, without kernelops or NumPy."""
