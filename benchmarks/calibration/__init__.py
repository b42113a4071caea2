"""Measures the gate itself, on scratch commits with known faults."""
