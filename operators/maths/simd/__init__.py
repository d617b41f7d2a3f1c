"""Compiling kernels, and the vector operations that they are written with."""
