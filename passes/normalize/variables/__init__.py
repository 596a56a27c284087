"""Variables become arguments and results."""
