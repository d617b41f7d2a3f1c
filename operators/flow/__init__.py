"""Operators that hold other steps."""
