"""Operators that group rows."""
