"""Which calls go to the GPU kernels, what happens if those fail, and what a compiler sees."""

import functools
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from gpu.twin import Twin, assert_close, hard_graph
from libraries import require

from spanning_tree import DirectedTrees, LabeledTrees, ProjectiveTrees, SparseTrees, UndirectedTrees
from spanning_tree.kernels.gpu import MOST_WORDS

torch = require("torch")
cuda = require("spanning_tree.backends.torch.cuda")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="There is no GPU.")

SCORES = torch.tensor(hard_graph("tame", (4, 4)))
TWIN = Twin(SCORES, True)


def directed(scores=SCORES):
    return DirectedTrees(scores, single_root=True)


@pytest.fixture
def interpreted(as_cuda, interpret, monkeypatch):
    """Install the interpreted kernels, perhaps with a fault. This lists what they are asked."""
    asked, check = [], cuda.self_check.disagreement
    # The interpreter would take many seconds over graphs of the kernels' whole width.
    monkeypatch.setattr(cuda.self_check, "disagreement", lambda *case: check(*case[:-1], 3))

    def install(fault=None):
        def run(request, arrays):
            asked.append(arrays[0].shape)
            return interpret(request, arrays, fault)

        monkeypatch.setattr(cuda.requests, "run_on_gpu", run)
        return asked

    return install


def test_sound_kernels_are_checked_once_and_then_used(interpreted, copies):
    asked = interpreted()
    for _ in range(2):
        assert_close(directed().marginals(), TWIN.marginals(), 1e-12)
    assert asked == [(5, 4, 4), (4, 4), (4, 4)]
    assert not copies


@pytest.mark.parametrize("fault", ["pivots", "wide numbers", "reverse sweep"])
def test_wrong_kernels_give_way_to_the_cpu_with_one_warning(interpreted, copies, fault):
    asked, f = interpreted(fault), SCORES.T
    method = (lambda t: t.covariance(f)) if fault == "reverse sweep" else lambda t: t.marginals()
    with pytest.warns(RuntimeWarning, match="in a test of log_partition they gave") as caught:
        results = [method(directed()) for _ in range(2)]
    assert_close(results[0], method(TWIN), 1e-12)
    assert (len(caught), len(asked), len(copies)) == (1, 1, 2)


def test_kernels_that_cannot_be_built_give_way_with_one_warning(
    triton, as_cuda, monkeypatch, tmp_path
):
    def build_the_driver(*_, **__):
        """As Triton's first launch does, here on a machine with no C compiler."""
        triton.runtime.build.compile_module_from_src("int main;", "driver")

    require("triton.runtime.build")
    monkeypatch.setattr(triton.JITFunction, "run", build_the_driver)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    with pytest.warns(RuntimeWarning, match="could not be compiled.*C compiler") as caught:
        log_z, entropy = directed().log_partition(), directed().entropy()
    assert len(caught) == 1
    assert_close([log_z, entropy], [TWIN.log_partition(), TWIN.entropy()], 1e-12)


def test_running_out_of_memory_is_no_verdict(as_cuda, monkeypatch):
    def run(request, arrays):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(cuda.requests, "run_on_gpu", run)
    with pytest.raises(torch.OutOfMemoryError):
        directed().marginals()
    assert not cuda._verdicts


def test_the_switch_forces_either_route_with_no_check(interpreted, copies, monkeypatch):
    asked = interpreted("pivots")
    monkeypatch.setenv(cuda.SWITCH, "cpu")
    assert_close(directed().marginals(), TWIN.marginals(), 1e-12)
    assert (len(asked), len(copies)) == (0, 1)
    monkeypatch.setenv(cuda.SWITCH, "gpu")
    assert not torch.allclose(directed().marginals(), TWIN.marginals())
    assert (len(asked), len(copies)) == (1, 1)
    monkeypatch.setenv(cuda.SWITCH, "1")
    with pytest.raises(ValueError, match="SPANNING_TREE_CUDA is '1', but must be auto, gpu or cpu"):
        directed().marginals()


def test_a_capture_before_the_first_use_says_what_to_do(as_cuda, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: True)
    with pytest.raises(RuntimeError, match="Run the same step once before"):
        directed().marginals()


def test_transforms_reach_the_kernels_and_leave_the_check_alone(interpreted, copies):
    interpreted()
    gradient = torch.func.vmap(torch.func.grad(lambda s: directed(s).log_partition()))(SCORES[None])
    assert_close(gradient[0], TWIN.marginals(), 1e-12)
    assert not copies


@pytest.mark.parametrize(
    ("capability", "version", "obstacle"),
    [
        ((8, 0), "3.6.0", "None"),
        ((7, 5), "3.6.0", "compute capability 8.0"),
        ((9, 0), "3.5.1", "Triton 3.6 or later, not 3.5.1"),
        ((9, 0), None, "the extra 'gpu'"),
    ],
)
def test_which_machines_suit_the_kernels(monkeypatch, capability, version, obstacle):
    module = version and type("Triton", (), {"__version__": version, "__spec__": None})
    monkeypatch.setitem(sys.modules, "triton", module)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert obstacle in str(cuda._obstacle(torch.device("cuda")))


def test_calls_with_no_kernel_go_through_the_host(as_cuda, copies):
    edges, weights = [[0, 1], [1, 2], [2, 0]], np.array([2.0, 1, 1])
    scores = torch.tensor(np.log(weights), requires_grad=True)
    triangle = SparseTrees(edges, scores, directed=False)
    assert_close(torch.autograd.grad(triangle.log_partition(), scores)[0], [0.8, 0.6, 0.6], 1e-12)
    assert 0 in triangle.argmax()
    assert_close(
        UndirectedTrees(torch.zeros(3, 3).double()).log_marginals()[0, 1].exp(), 2 / 3, 1e-12
    )
    assert [request.operation for request, _ in copies] == [
        "log_partition",
        "best_tree",
        "log_edges",
    ]
    assert not cuda._verdicts


def test_the_pytorch_backend_loads_without_triton():
    program = "import sys, spanning_tree.backends.torch; sys.exit('triton' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def traced_tags(function, shape):
    """For each of our operators in a function's trace, whether it ends a CUDA graph."""
    from torch.fx.experimental.proxy_tensor import make_fx

    graph = make_fx(function, tracing_mode="fake")(torch.zeros(shape, requires_grad=True)).graph
    ours = [node.target for node in graph.nodes if "spanning_tree" in str(node.target)]
    return [torch.Tag.cudagraph_unsafe in operator.tags for operator in ours]


def training_step(scores, family):
    trees = family(scores)
    heads = torch.zeros(scores.shape[:2], dtype=torch.int64, device=scores.device)
    heads[:, 2:].fill_(1)
    tree = (heads, torch.zeros_like(heads)) if scores.ndim == 4 else heads
    values = trees.log_partition() + trees.score(tree) - trees.log_prob(tree) + trees.entropy()
    per_part = trees.marginals() * trees.covariance(scores)
    if not isinstance(trees, UndirectedTrees):  # Whose log-marginals have no kernel.
        per_part = per_part + trees.log_marginals().exp()
    loss = (values + trees.expectation(scores) + trees.log_count()).sum() + per_part.sum()
    return torch.autograd.grad(loss, scores)[0]


FAMILIES = {
    "directed": (directed, (2, 9, 9)),
    "labeled": (functools.partial(LabeledTrees, single_root=False), (2, 9, 9, 3)),
    "undirected": (lambda scores: UndirectedTrees(scores + scores.mT), (2, 9, 9)),
}


@pytest.fixture
def traced_as_cuda(as_cuda, monkeypatch):
    from spanning_tree.backends.torch import operator

    monkeypatch.setattr(operator, "goes_through_host", lambda *call: not cuda.serves(*call))
    monkeypatch.setenv(cuda.SWITCH, "gpu")


@pytest.mark.parametrize(("family", "shape"), FAMILIES.values(), ids=FAMILIES)
def test_a_training_step_is_one_cuda_graph(traced_as_cuda, family, shape):
    assert set(traced_tags(lambda scores: training_step(scores, family), shape)) == {False}


def test_only_calls_through_the_host_end_a_cuda_graph(traced_as_cuda):
    def second_derivative(scores):
        (first,) = torch.autograd.grad(directed(scores).entropy(), scores, create_graph=True)
        return torch.autograd.grad(first.sum(), scores)

    assert traced_tags(lambda s: directed(s).mbr(), (5, 5)) == [False, True]
    assert traced_tags(second_derivative, (5, 5))[::-1][:1] == [True]
    assert traced_tags(lambda s: ProjectiveTrees(s, single_root=True).marginals(), (5, 5)) == [True]
    assert traced_tags(lambda s: UndirectedTrees(s + s.mT).log_marginals(), (5, 5)) == [True]
    for words, is_unsafe in ((MOST_WORDS, False), (MOST_WORDS + 1, True)):
        assert traced_tags(lambda s: directed(s).marginals(), (words + 1,) * 2) == [is_unsafe]


def test_a_trace_checks_the_kernels_to_choose_its_tag(traced_as_cuda, interpreted, monkeypatch):
    monkeypatch.delenv(cuda.SWITCH)
    interpreted("pivots")
    with pytest.warns(RuntimeWarning, match="they gave"):
        assert traced_tags(lambda s: directed(s).marginals(), (5, 5)) == [True]


@pytest.mark.parametrize(("device", "expected"), [("cpu", False), ("meta", False), ("cuda", True)])
def test_only_a_device_has_a_host_to_go_through(device, expected):
    from spanning_tree.backends.torch.devices import goes_through_host
    from spanning_tree.kernels.operations import Request

    scores = SimpleNamespace(
        device=torch.device(device), is_cpu=device == "cpu", is_meta=device == "meta", shape=(5, 5)
    )
    assert goes_through_host(Request("best_tree", "directed"), scores) == expected


@needs_gpu
@pytest.mark.parametrize(("family", "shape"), FAMILIES.values(), ids=FAMILIES)
def test_a_training_step_replays_from_a_cuda_graph(triton, family, shape):
    scores = torch.randn(shape, dtype=torch.float64, device="cuda", requires_grad=True)
    graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        training_step(scores, family)
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        gradient = training_step(scores, family)
    scores.data[0, [1, 2, 3, 4], [2, 1, 4, 3]] += 1000  # Now this graph needs wide numbers.
    graph.replay()
    assert_close(gradient, training_step(scores.cpu(), family), 1e-7)


@needs_gpu
def test_reduce_overhead_splits_its_graph_at_the_host(triton):
    def loss(scores):
        return directed(scores).log_prob(directed(scores).argmax())

    compiled = torch.compile(loss, mode="reduce-overhead", fullgraph=True)
    for scores in torch.randn(4, 2, 9, 9):
        assert_close(compiled(scores.cuda()), loss(scores), 1e-5)
