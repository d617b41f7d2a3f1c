"""Detectors that cut the odd rows off from the rest."""
