"""The CPU back end: checked NumPy arrays in, a native kernel or plain NumPy out."""
