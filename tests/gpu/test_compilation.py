"""The kernels compile for real GPUs, and what they compile to keeps to the design."""

import re

import pytest
from gpu.compiler import compiling, step_loop
from libraries import require
from packaging.version import Version

from spanning_tree import DirectedTrees, LabeledTrees
from spanning_tree.kernels.operations import Request

torch = require("torch")


def launches_of(step, architecture):
    """The Triton kernels of a step, and the names of PyTorch's operators that do any work in it."""
    with compiling(architecture) as kernels, torch.profiler.profile() as profile:
        step()
    views = "empty|view|reshape|detach|as_strided|alias|resize_"
    names = [event.name for event in profile.events() if event.name.startswith("aten::")]
    return kernels, [name for name in names if not re.search(views, name)]


@pytest.fixture
def uninterpreted(triton, as_cuda, copies, monkeypatch):
    monkeypatch.setenv(as_cuda.SWITCH, "gpu")
    yield
    assert not copies


@pytest.mark.parametrize("labels", [(), (50,)], ids=["unlabeled", "labeled"])
def test_the_loss_takes_five_launches_and_one_barrier_a_step(uninterpreted, labels):
    scores = torch.zeros(2, 65, 65, *labels).transpose(1, 2).requires_grad_()
    heads, lengths, weights = torch.zeros(2, 65).long(), torch.tensor([64, 9]), torch.ones(2)

    def step():
        trees = (LabeledTrees if labels else DirectedTrees)(
            scores, single_root=True, lengths=lengths
        )
        torch.autograd.grad(trees.log_prob((heads, heads) if labels else heads), scores, weights)

    kernels, operators = launches_of(step, 90)
    assert (len(kernels), operators) == (4, ["aten::mul_"])
    loop = step_loop(kernels[1].ptx)
    is_older = Version(require("triton").__version__) < Version("3.9")
    assert 1 <= loop.count("bar.sync") <= 1 + is_older
    # It reads the four pivot rows, two columns to a thread, and has no other matrix in memory.
    assert (loop.count("ld.global"), loop.count("ld.local")) == (8, 0)
    # Threads read what others wrote a step before, which the read-only cache could miss.
    assert not any("ld.global.nc" in kernel.ptx for kernel in kernels[1:3])


def test_the_reverse_sweep_compiles_and_the_host_reads_no_value(triton):
    from spanning_tree.kernels.gpu.requests import run_on_gpu

    scores = torch.empty(2, 9, 9, dtype=torch.float64, device="meta")
    request = Request("log_partition", "directed", form="gradient", directions=1)
    with compiling(80) as kernels:
        (covariance,) = run_on_gpu(request, [scores, scores])
    assert covariance.shape == scores.shape
    assert [".target sm_80" in kernel.ptx for kernel in kernels] == [True] * 4
    assert step_loop(kernels[1].ptx).count("bar.sync") == 1
