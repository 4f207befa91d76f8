"""Count right and wrong marginals on hard inputs, for this library and each installed peer."""

import collections
import os
import sys
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from timing import print_header, print_row

from spanning_tree import DirectedTrees

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from oracles import exact, hard_cases

os.environ["JAX_ENABLE_X64"] = "1"

VERDICTS = {
    "exact": "Each right to 1e-4 of its own size",
    "near": "Right only to 1e-4",
    "wrong": "Silently wrong",
    "failed": "NaN, infinite or raised",
}
LIBRARIES = {
    "spanning_tree": lambda scores, _: DirectedTrees(scores, single_root=True).marginals,
    "One shifted determinant": peers.determinant,
    "SuPar": partial(peers.supar, "MatrixTree", lambda trees: trees.log_partition),
    "torch-struct": peers.torch_struct,
    "SynJax": partial(peers.synjax, lambda trees, _: trees.marginals()),
}


def verdict(factory, scores, expected):
    try:
        found = np.asarray(factory(scores[None], np.array([len(scores) - 1]))())[0]
    except (RuntimeError, ValueError):
        return "failed"
    if not np.isfinite(found).all():
        return "failed"
    error = np.abs(found - expected)
    is_exact = (error <= 1e-4 * expected + 1e-30).all()
    return "exact" if is_exact else "near" if error.max() <= 1e-4 else "wrong"


def main():
    warnings.simplefilter("ignore")
    cases = [(s, exact(s, True)[1]) for words in (5, 9, 14) for _, s in hard_cases(words, words)]
    print(f"Single-root marginals of {len(cases)} inputs; float64 / float32.\n")
    print_header("Library", *VERDICTS.values())
    for name, factory in LIBRARIES.items():
        try:
            counts = [
                collections.Counter(verdict(factory, s.astype(dtype), truth) for s, truth in cases)
                for dtype in (np.float64, np.float32)
            ]
        except ImportError:
            continue
        print_row(name, *(f"{counts[0][v]} / {counts[1][v]}" for v in VERDICTS))


if __name__ == "__main__":
    main()
