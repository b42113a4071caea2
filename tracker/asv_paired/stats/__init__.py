"""From measured values to intervals and verdicts. Nothing here has a side effect."""
