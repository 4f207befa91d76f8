"""Compiling kernels, entering them, and giving them threads and memory, all without the GIL."""
