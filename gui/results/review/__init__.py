"""Reviewing rows in the grid, while the ranking learns."""
