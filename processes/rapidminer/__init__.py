"""Importing RapidMiner processes. `mapping/` says what becomes of each operator."""

from oddflow.processes.rapidminer.converter import Conversion, convert

__all__ = ["Conversion", "convert"]
