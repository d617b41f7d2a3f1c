"""Operators that score rows; higher is always odder."""
