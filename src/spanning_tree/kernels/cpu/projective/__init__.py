"""Projective trees, of the first order and of the second."""
