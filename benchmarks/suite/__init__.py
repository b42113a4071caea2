"""The benchmarks that asv runs. They use only the public API, since they run on old commits."""
