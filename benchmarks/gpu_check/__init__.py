"""Tests and times the GPU back end on a card. It needs only NumPy, CuPy and pytest."""
