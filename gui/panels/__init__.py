"""The smaller panels around the canvas."""
