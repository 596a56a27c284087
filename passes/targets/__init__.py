"""One folder per runtime: which ops it takes, and its table from those to its own."""
