"""Vectors, number types and counted loops, as extensions of Numba."""
