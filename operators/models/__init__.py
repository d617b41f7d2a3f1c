"""Operators that apply, store and load models."""
