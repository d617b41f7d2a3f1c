"""Cutting, measuring and drawing a column of scores."""
