"""Segment reductions: the functions with TensorFlow's names, `Segments`, and their one path."""
