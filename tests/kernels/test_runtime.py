"""Threads, processes, memory and start-up."""

import multiprocessing
import os
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import run_python

from spanning_tree import DirectedTrees, LabeledTrees, precompile, set_num_threads
from spanning_tree.kernels.cpu import programs
from spanning_tree.kernels.cpu.simd.vector import CPU_FEATURES
from spanning_tree.kernels.cpu.task import Size
from spanning_tree.kernels.families import FAMILIES
from spanning_tree.kernels.operations import Request


@pytest.fixture(autouse=True)
def _default_threads():
    yield
    set_num_threads(None)


def marginals(scores):
    return DirectedTrees(scores, single_root=True).marginals()


@pytest.mark.parametrize("shape", [(300, 21, 21), (9, 90, 90), (1, 400, 400)])
def test_results_depend_on_neither_the_thread_count_nor_other_callers(shape, rng):
    scores = rng.normal(size=shape)
    set_num_threads(1)
    expected = marginals(scores)
    set_num_threads(5)
    with ThreadPoolExecutor(8) as pool:
        for result in pool.map(marginals, [scores] * 24):
            np.testing.assert_array_equal(result, expected)


def test_the_default_thread_count_follows_the_environment():
    code = "print(st.kernels.cpu.runtime.process.thread_count())"
    assert run_python(code, OMP_NUM_THREADS="1,4") == ["1"]
    if hasattr(os, "sched_setaffinity"):
        pinned = """
            import os
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
            if os.fork():
                os._exit(os.wait()[1] != 0)
        """
        assert run_python(textwrap.dedent(pinned) + code, OMP_NUM_THREADS="") == ["1"]


@pytest.mark.parametrize("count", [0, -1, 1.5, "2", True])
def test_a_bad_thread_count_is_refused(count):
    with pytest.raises((TypeError, ValueError), match="number of threads"):
        set_num_threads(count)


def test_a_distribution_goes_to_a_spawned_worker():
    trees = DirectedTrees(np.zeros((2, 6, 6)), single_root=True, lengths=[5, 3])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert np.exp(pool.apply(trees.log_partition)) == pytest.approx([5**4, 3**2])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_has_threads_of_its_own():
    code = """
        import multiprocessing
        def count(n):
            scores = np.zeros((200, n + 1, n + 1))
            return st.DirectedTrees(scores, single_root=True).log_partition()[-1]
        st.set_num_threads(2)
        count(30)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            print(*pool.map(count, [30, 40]))
    """
    assert list(map(float, run_python(code))) == pytest.approx([29 * np.log(30), 39 * np.log(40)])


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
@pytest.mark.parametrize(
    "call", ["sample(10**5, rng=0)", "sample_without_replacement(10**4, rng=0)"]
)
def test_ctrl_c_stops_a_call_that_would_take_hours(call):
    code = f"""
        import os, signal, threading
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it.
        scores = np.zeros((300, 300))
        scores[1, 2] = scores[2, 1] = scores[3, 4] = scores[4, 3] = 800
        small = st.DirectedTrees(scores[:5, :5], single_root=False)
        small.sample(), small.sample_without_replacement(1)
        threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            st.DirectedTrees(scores, single_root=False).{call}
        except KeyboardInterrupt:
            print("interrupted", st.is_tree(small.sample()))
    """
    assert run_python(code) == ["interrupted", "True"]


def test_importing_loads_no_framework():
    code = "import sys; print(*sorted({'torch', 'jax', 'triton', 'networkx'} & set(sys.modules)))"
    assert run_python(code) == []


def test_it_works_with_nowhere_to_keep_a_cache():
    code = """
        from numba.core import caching
        caching.CacheImpl._locator_classes = []
        print(st.is_projective([-1, 2, 0]))
    """
    assert run_python(code) == ["True"]


def test_processes_can_fill_one_empty_cache_together(tmp_path):
    def check(_):
        return run_python("print(st.is_tree([-1, 2, 0]))", NUMBA_CACHE_DIR=str(tmp_path))

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(check, range(3))) == [["True"]] * 3
    assert list(tmp_path.rglob("*.nbc"))


@pytest.mark.parametrize("features", ["", "+avx,+avx2,+fma"], ids=["16 bytes", "32 bytes"])
def test_narrow_vectors_give_the_same_answers(features):
    if "avx" in features and "+avx2" not in CPU_FEATURES:
        pytest.skip("This processor has no such vectors.")
    code = """
        scores = np.random.default_rng(0).normal(size=(13, 20, 20)).astype(np.float32)
        print(*st.DirectedTrees(scores, single_root=True).marginals()[:, 3, 7])
    """
    generic = run_python(code, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES=features)
    scores = np.random.default_rng(0).normal(size=(13, 20, 20)).astype(np.float32)
    assert list(map(float, generic)) == pytest.approx(marginals(scores)[:, 3, 7], abs=1e-6)


@pytest.mark.usefixtures("little_memory")
def test_working_memory_is_a_few_matrices_whatever_the_batch_and_the_labels(rng):
    scores = rng.normal(size=(400, 101, 101)).swapaxes(1, 2)
    assert marginals(scores).sum() == pytest.approx(400 * 100)
    scores = rng.normal(size=(16, 31, 31, 500)).astype(np.float32)
    assert LabeledTrees(scores, single_root=True).marginals().sum(dtype=float) == pytest.approx(480)
    with pytest.raises(MemoryError):
        marginals(np.zeros((600, 600)))


def test_a_damaged_cache_and_a_disabled_compiler_are_no_reason_to_fail(tmp_path):
    code, cache = "print(st.is_tree([-1, 2, 0]))", {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run_python(code, NUMBA_DISABLE_JIT="1", **cache) == ["True"]
    for path in tmp_path.rglob("*.nb?"):
        os.truncate(path, path.stat().st_size // 2)
    assert run_python(code, **cache) == ["True"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_compilation_can_compile(tmp_path):
    code = """
        import multiprocessing, threading, time
        trees = st.DirectedTrees(np.zeros((5, 5)), single_root=True)
        threading.Thread(target=trees.argmax).start()
        time.sleep(0.3)
        child = multiprocessing.get_context("fork").Process(target=st.is_tree, args=([-1, 0],))
        child.start()
        child.join(100)
        print(child.exitcode)
        child.kill()
    """
    assert run_python(code, NUMBA_CACHE_DIR=str(tmp_path)) == ["0"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_that_is_forked_during_an_ordering_can_order():
    code = """
        import multiprocessing, threading, time
        node = np.arange(700**2).reshape(700, 700)
        edges = np.vstack([np.c_[n[1:].ravel(), n[:-1].ravel()] for n in (node, node.T)])
        def count(edges):
            return st.SparseTrees(edges, np.zeros(len(edges)), directed=False).log_count()
        count([[0, 1]])
        threading.Thread(target=count, args=(edges,)).start()
        for _ in range(5):
            time.sleep(0.03)
            child = multiprocessing.get_context("fork").Process(target=count, args=([[0, 1]],))
            child.start()
            child.join(20)
            print(child.exitcode)
            child.kill()
    """
    assert run_python(code) == ["0"] * 5


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_sparse_call_leaves_sigterm_to_its_handler():
    code = """
        import os, signal, threading
        node, seen = np.arange(400**2).reshape(400, 400), []
        edges = np.vstack([np.c_[n[1:].ravel(), n[:-1].ravel()] for n in (node, node.T)])
        st.SparseTrees([[0, 1]], [0], directed=False).log_partition()
        signal.signal(signal.SIGTERM, lambda *_: seen.append(1))
        sender = threading.Timer(0.03, os.kill, (os.getpid(), signal.SIGTERM))
        sender.start()
        log_z = st.SparseTrees(edges, np.zeros(len(edges)), directed=False).log_partition()
        sender.join()
        print(len(seen), round(log_z / node.size, 2))
    """
    assert run_python(code) == ["1", "1.16"]  # 4 / pi times Catalan's constant, less the rim.


def test_precompiling_lists_every_kernel_that_a_training_step_uses(monkeypatch):
    used, listed = [], precompile.kernels(["labeled"], order=1)
    monkeypatch.setattr(programs, "compile_kernel", lambda *kernel: used.append(kernel) or 0)
    for operation, form in [("log_prob", "value and gradient"), ("log_marginals", "pullback")]:
        request = Request(operation, "labeled", form=form)
        rungs = programs.task_for(request).rungs(FAMILIES["labeled"], "float32", Size.of(32, 80))
        programs.NativeProgram(
            request, (4,) * len(request.inputs + request.results), rungs
        ).compile_all()
    assert len(used) == 10
    assert set(used) < set(listed)


def test_work_too_large_for_memory_is_refused():
    huge = DirectedTrees(np.broadcast_to(0.0, (10**6, 10**6)), single_root=True)
    small = DirectedTrees(np.zeros((9, 9)), single_root=True)
    for call in (huge.marginals, huge.log_partition, huge.argmax, lambda: small.top_k(10**13)):
        with pytest.raises(MemoryError, match=r"needs [\d,.]+ GB"):
            call()
