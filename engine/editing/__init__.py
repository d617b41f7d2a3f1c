"""Edits, each a function from process text to process text."""
