"""Spanning trees of a graph that is given as a list of edges."""
