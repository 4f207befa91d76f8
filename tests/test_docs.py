"""Every example in the manual runs, and every link in it leads somewhere."""

import itertools
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from families import Family
from libraries import require, to_numpy
from oracles import all_heads

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.S)


def run_examples(page):
    names = {}
    for code in blocks(page, "python"):
        for module in re.findall(r"^import (\w+)", code, re.M):
            require(module)
        exec(compile(code, page.name, "exec"), names)
    return names


@each_page
def test_examples(page, capsys, monkeypatch):
    run_examples(page)
    monkeypatch.chdir(ROOT)
    for transcript in blocks(page, "console"):
        command, expected = transcript.split("\n", 1)
        capsys.readouterr()
        assert require("spanning_tree.cli").main(shlex.split(command)[2:]) == 0
        assert capsys.readouterr().out == expected


@each_page
def test_links(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target


class TestMoving:
    """Each library's layout is built here entry by entry."""

    @pytest.fixture(autouse=True)
    def _problem(self, rng, single_root):
        self.torch, self.page = require("torch"), run_examples(ROOT / "docs/moving.md")
        self.scores, self.multiroot = rng.normal(size=(6, 6)), not single_root
        self.marginals = np.pad(
            Family(single_root).enumerated(self.scores[:5, :5]).marginals(), (0, 1)
        )
        self.lengths = self.torch.tensor([4])

    def laid_out(self, matrix, size, place):
        result = self.torch.zeros(1, size, size, dtype=self.torch.float64)
        for head, word in np.ndindex(6, 6):
            if word not in (0, head):
                result[(0, *place(head, word))] = matrix[head, word]
        return result

    def test_supar(self):
        scores, expected = (
            self.laid_out(m, 6, lambda h, d: (d, h)) for m in (self.scores, self.marginals)
        )
        found = self.page["from_supar"](scores, self.lengths, self.multiroot).marginals().mT
        np.testing.assert_allclose(found, expected, atol=1e-10)

    def test_supar_second_order(self, rng):
        arcs, siblings = self.scores.T, rng.normal(size=(6, 6, 6))

        def score(heads):
            total = sum(arcs[word, heads[word]] for word in range(1, 5))
            for head in range(5):
                for side in (range(head + 1, 5), range(head - 1, 0, -1)):
                    children = [word for word in side if heads[word] == head]
                    total += sum(siblings[d, head, s] for s, d in itertools.pairwise(children))
            return total

        every = all_heads(4, not self.multiroot, projective=True)
        totals = np.array([score(heads) for heads in every])
        pair = [self.torch.tensor(scores)[None] for scores in (arcs, siblings)]
        trees = self.page["from_supar_second_order"](pair, self.lengths, self.multiroot)
        found = trees.log_prob(np.pad(every, [(0, 0), (0, 1)]))
        np.testing.assert_allclose(to_numpy(found), totals - np.logaddexp.reduce(totals))

    def test_torch_struct(self):
        scores, expected = (
            self.laid_out(m, 5, lambda h, d: ((h or d) - 1, d - 1))
            for m in (self.scores, self.marginals)
        )
        trees = self.page["from_torch_struct"](scores, self.lengths, multiroot=self.multiroot)
        found = self.page["to_torch_struct"](trees.marginals())
        np.testing.assert_allclose(found, expected, atol=1e-10)

    def test_synjax(self):
        jnp = require("jax.numpy")
        trees = self.page["from_synjax"](jnp.asarray(self.scores), not self.multiroot, jnp.int32(5))
        np.testing.assert_allclose(trees.marginals(), self.marginals, atol=1e-10)
