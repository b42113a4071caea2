"""Trials with a known answer: one commit is installed twice, and its workers get faults."""
