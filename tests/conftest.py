import os

import numpy as np
import pytest
from libraries import LIBRARY_NAMES, Library

from spanning_tree.kernels.cpu.runtime.process import Process, settings

os.environ.setdefault("XLA_FLAGS", "--xla_force_host_platform_device_count=4")
os.environ.setdefault("JAX_ENABLE_X64", "1")


@pytest.fixture(params=LIBRARY_NAMES)
def library(request):
    return Library(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(20070623)


@pytest.fixture(params=[True, False], ids=["single", "multi"])
def single_root(request):
    return request.param


@pytest.fixture
def little_memory():
    """The kernels may take 2 MB at a time. Their results are the array library's to allocate."""
    before, settings[Process.memory_limit] = settings[Process.memory_limit], 2_000_000
    settings[Process.spare_block] = 0  # It may be larger.
    yield
    settings[Process.memory_limit] = before
