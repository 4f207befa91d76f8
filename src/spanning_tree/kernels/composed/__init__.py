"""Requests that are answered by other requests and some array code, where the arrays are.

The code is on the array API, reads no value, and so serves PyTorch and JAX on any device.

    forms         every form of a derivative from a few elementary ones
    labels        which labeled requests need only each arc's summed labels, and how
    label_sums    those that are sums over trees
    label_trees   those that give trees
"""
