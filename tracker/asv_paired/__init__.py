"""Paired measurements for asv: a gate, a bisection, a history and a dashboard."""
