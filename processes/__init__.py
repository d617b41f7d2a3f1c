"""Example processes and their data."""
