"""The algorithms, as plain functions over arrays."""
