"""Compares two builds: `asv continuous`, `asv find`, and the tools around them."""
