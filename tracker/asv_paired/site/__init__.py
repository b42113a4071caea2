"""The site that `asv publish` writes around asv's own pages."""
