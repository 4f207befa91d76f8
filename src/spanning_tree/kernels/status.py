"""What a kernel says about each graph."""

FOUND, NO_TREE, BAD_INPUT = range(3)
TOO_SLOW = 3  # The random walk gave up, and the call lacks the plan that the other sampler needs.
