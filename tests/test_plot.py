import itertools

import numpy as np
import pytest
from libraries import require

from spanning_tree import DirectedTrees, SparseTrees

require("matplotlib").use("agg")
plot = require("spanning_tree.plot")

WORDS = [r"$\nonsense$", "b_c"]  # As mathematics, the first would fail to draw.
SCORES = np.log([[1, 3, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1], [1, 1, 1, 1]])


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_arcs_are_marked_with_their_probabilities(library, tmp_path):
    marginals = DirectedTrees(library.array(SCORES), single_root=True, lengths=2).marginals()
    ax = plot.arcs(marginals, WORDS, threshold=0.5)
    assert texts(ax) == ["0.75", "0.75", "ROOT", *WORDS]
    plot.save(ax, tmp_path / "arcs.svg")


def test_the_heat_map_has_heads_in_rows(tmp_path):
    ax = plot.heatmap(DirectedTrees(SCORES, single_root=True, lengths=2).marginals(), WORDS)
    np.testing.assert_allclose(ax.images[0].get_array(), [[0.75, 0.25], [0, 0.75], [0.25, 0]])
    plot.save(ax, tmp_path / "heatmap.png")


def test_likelier_edges_are_thicker(tmp_path):
    trees = SparseTrees([[0, 1], [0, 1], [1, 1]], [0, 2, 0], directed=True).with_names(WORDS)
    ax = plot.graph(trees)
    weak, strong = (arrow.get_linewidth() for arrow in ax.patches)
    assert weak < strong
    assert set(texts(ax)) == set(WORDS)
    plot.save(ax, tmp_path / "graph.pdf")


def boxes(ax):
    """Where each name, and last the key, lie on the page."""
    ax.figure.draw_without_rendering()
    return [*(text.get_window_extent() for text in ax.texts), ax.figure.axes[-1].get_tightbbox()]


@pytest.mark.parametrize("name", ["les_miserables_graph", "bull_graph"])
def test_names_hide_no_name_or_node_and_nothing_is_cut_off(name, tmp_path):
    trees = SparseTrees.from_networkx(getattr(require("networkx"), name)())
    ax = plot.graph(trees, tree=trees.argmax())
    drawn, nodes = boxes(ax), ax.transData.transform(ax.collections[0].get_offsets())
    assert len(drawn) == len(trees.nodes) + 1
    assert not any(one.overlaps(other) for one, other in itertools.combinations(drawn, 2))
    assert not any(box.count_contains(nodes) for box in drawn)
    assert all(ax.figure.bbox.count_contains(box.corners()) == 4 for box in drawn)
    plot.save(ax, tmp_path / "graph.svg")


def test_components_are_drawn_apart(tmp_path):
    edges = [[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3]]
    ax = plot.graph(SparseTrees(edges, np.zeros(6), directed=False, num_nodes=7, forest=True))
    points = ax.collections[0].get_offsets()
    for one, other in itertools.combinations(np.split(points, [3, 6]), 2):
        assert ((one.max(axis=0) < other.min(axis=0)) | (other.max(axis=0) < one.min(axis=0))).any()
    plot.save(ax, tmp_path / "forest.png")


def test_given_positions_are_kept(tmp_path):
    trees = SparseTrees([[0, 1]], [0.0], directed=False).with_names(WORDS)
    ax = plot.graph(trees, tree=[0], positions=dict(zip(WORDS, [(5, 1), (5, 9)])))
    assert ax.collections[0].get_offsets().tolist() == [[5, 1], [5, 9]]
    plot.save(ax, tmp_path / "graph.png")


def test_a_batch_is_refused():
    with pytest.raises(ValueError, match="Index the batch"):
        plot.graph(SparseTrees([[0, 1]], np.zeros((2, 1)), directed=False))


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(ValueError, match="one sentence"):
        plot.arcs(np.zeros((2, 3, 3)))
    with pytest.raises(ValueError, match="for more"):
        plot.heatmap(DirectedTrees(SCORES, single_root=True).marginals(), WORDS)
    with pytest.raises(ValueError, match="at most 1000 nodes"):
        plot.graph(SparseTrees([[0, 5000]], [0], directed=False))
    with pytest.raises(ValueError, match="one tree at a time"):
        plot.graph(SparseTrees([[0, 1]], [0.0], directed=False), tree=[[0], [0]])
