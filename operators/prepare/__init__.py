"""Operators that shape a table for a detector."""
