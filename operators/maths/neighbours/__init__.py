"""One exact neighbour search, and what is worked out from it."""
