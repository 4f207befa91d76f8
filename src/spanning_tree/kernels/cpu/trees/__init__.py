"""The operations that give or check trees, and the algorithms that several families share."""
