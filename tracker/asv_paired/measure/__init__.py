"""Builds, workers and paired runs: the only code that interleaves and reads a clock."""
