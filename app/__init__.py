"""oddflow finds the odd rows in a table."""
