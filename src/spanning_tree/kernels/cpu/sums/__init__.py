"""The operations that sum over trees, each written once for every family and number type."""
