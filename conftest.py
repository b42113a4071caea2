# They import CuPy, and have no examples to run.
collect_ignore = ["kernelops/_gpu", "kernelops/runtime/_cuda.py"]
