"""What is worked out once for a sparse graph, whatever its scores. Python calls these directly."""
