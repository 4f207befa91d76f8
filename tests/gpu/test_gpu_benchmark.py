"""The GPU benchmark compares methods that compute the same thing."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from gpu.twin import Twin, assert_close
from libraries import require

torch = require("torch")
FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return runpy.run_path(str(FOLDER / "gpu.py"))


@pytest.mark.parametrize("job", ["loss", "attention"])
def test_each_method_gives_the_same_gradient(benchmark, job, rng):
    batch = benchmark["batch_of"](rng.normal(size=(3, 5, 5)), np.array([4, 1, 3]), "cpu")
    expected = torch.zeros_like(batch.scores)
    for item, words in enumerate(batch.lengths.tolist()):
        graph = item, slice(words + 1), slice(words + 1)
        twin = Twin(batch.scores[graph], True)
        if job == "loss":
            expected += torch.autograd.grad(-twin.log_prob(batch.heads[item]), batch.scores)[0]
        else:
            expected[graph] = twin.covariance(batch.weights[graph])
    for name, method in benchmark["methods"](benchmark[job]).items():
        assert_close(method(batch), expected, 1e-10, name)


def test_it_says_when_there_is_no_gpu(benchmark, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(sys, "argv", ["gpu.py"])
    with pytest.raises(SystemExit, match="needs a CUDA GPU"):
        benchmark["main"]()
