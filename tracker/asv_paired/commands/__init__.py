"""What `asv` and `asv-paired` do for each of their commands."""
