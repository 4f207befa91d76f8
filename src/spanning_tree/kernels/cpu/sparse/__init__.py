"""Kernels for large sparse graphs. Each component of each batch item is solved by itself."""
