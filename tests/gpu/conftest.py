"""Stand-ins for a device. With no GPU, CPU tensors are sent down a device's routes."""

import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from libraries import require


@pytest.fixture(scope="session")
def triton():
    if sys.platform != "linux":
        pytest.skip("Triton is released only for Linux.")
    return require("triton")


@pytest.fixture(scope="session")
def interpret(triton):
    """`run_on_gpu`, carried out by Triton's interpreter in another process."""
    command = [sys.executable, os.fspath(Path(__file__).with_name("interpreter.py"))]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def run(request, arrays, fault=None):
            pickle.dump((fault, request, list(arrays)), process.stdin)
            process.stdin.flush()
            if isinstance(results := pickle.load(process.stdout), str):
                pytest.fail(results, pytrace=False)
            return results

        yield run


@pytest.fixture
def copies(monkeypatch):
    """Treat CPU tensors as a device's. This lists each request and tensors that go to the host."""
    require("torch")
    from spanning_tree.backends.torch import cuda, derivatives, devices, operator

    copied, through_host = [], devices._through_host

    def listed(request, arrays):
        copied.append((request, arrays))
        return through_host(request, arrays)

    monkeypatch.setattr(devices, "_through_host", listed)
    for module in (derivatives, operator):
        monkeypatch.setattr(module, "run", devices.run_on_device)
    monkeypatch.delenv(cuda.SWITCH, raising=False)
    return copied


@pytest.fixture
def as_cuda(copies, monkeypatch):
    """Treat CPU tensors as those of a suitable GPU that has not been used yet."""
    from spanning_tree.backends.torch import TORCH, cuda

    values = TORCH.values
    monkeypatch.setattr(TORCH, "values", lambda a, wait=False: values(a) if wait else None)
    monkeypatch.setattr(cuda, "_DEVICE_TYPE", "cpu")
    monkeypatch.setattr(cuda, "_obstacle", lambda device: None)
    monkeypatch.setattr(cuda, "_verdicts", {})
    monkeypatch.setattr(cuda, "_warned", set())
    return cuda


@pytest.fixture
def gpu(request, triton, copies, monkeypatch):
    """The device on which tensors reach the kernels. The test fails if any goes to the host."""
    has_gpu = require("torch").cuda.is_available()
    if not has_gpu:
        requests = request.getfixturevalue("as_cuda").requests
        monkeypatch.setattr(requests, "run_on_gpu", request.getfixturevalue("interpret"))
    monkeypatch.setenv("SPANNING_TREE_CUDA", "gpu")
    yield "cuda" if has_gpu else "cpu"
    assert not copies
