"""Import this to register the PyTorch operators, so that a saved `torch.export` program loads."""

from .backends import torch as _registered  # noqa: F401
