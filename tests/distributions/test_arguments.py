"""What is accepted, and what is refused with a message that says why."""

import copy
import pickle

import numpy as np
import pytest
from libraries import Library, to_numpy

from spanning_tree import DirectedTrees, LabeledTrees, ProjectiveTrees, UndirectedTrees


def directed(scores, **options):
    return DirectedTrees(scores, **{"single_root": True} | options)


ZEROS = np.zeros((2, 4, 4))
TREES, LABELED = (
    directed(ZEROS, lengths=[3, 2]),
    LabeledTrees(np.zeros((3, 3, 2)), single_root=True),
)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: DirectedTrees(ZEROS), TypeError, "single_root"),
        (lambda: directed(ZEROS, single_root=None), TypeError, "True or False"),
        (lambda: directed(np.zeros(3)), ValueError, r"shape \(3,\)"),
        (lambda: directed(np.zeros((3, 4))), ValueError, r"shape \(3, 4\)"),
        (lambda: directed(np.zeros((0, 0))), ValueError, "node 0 the root"),
        (lambda: directed([[0, 1], [2]]), ValueError, "rectangular"),
        (lambda: directed(ZEROS + 0j), TypeError, "real numbers"),
        (lambda: directed([["a"]]), TypeError, "real numbers"),
        (lambda: directed(None), TypeError, "real numbers"),
        (lambda: directed(np.ma.masked_equal(ZEROS, 0)), TypeError, "masked array"),
        (lambda: directed(ZEROS, lengths=[3, 4]), ValueError, r"lengths\[1\] is 4.* 3 words"),
        (lambda: directed(ZEROS, lengths=-1), ValueError, "lengths is -1"),
        (lambda: directed(ZEROS, lengths=[1.0, 2.0]), TypeError, "integers"),
        (lambda: directed(ZEROS, lengths=[True, False]), TypeError, "integers"),
        (lambda: directed(ZEROS, lengths=[1, 2, 3]), ValueError, "broadcast"),
        (lambda: LabeledTrees(np.zeros((3, 3)), single_root=True), ValueError, "labels"),
        (lambda: UndirectedTrees(ZEROS, lengths=5), ValueError, "0 to 4 nodes"),
        (lambda: TREES.score([0, 1, 2]), ValueError, r"need shape \(\.\.\., 4\)"),
        (lambda: TREES.score([-1, 0, 3, 1]), ValueError, r"heads\[1, 2\] is 3.* 0 to 2"),
        (lambda: TREES.log_prob([-1, 0, -2, 1]), ValueError, r"heads\[0, 2\] is -2"),
        (lambda: TREES.log_prob([-1, 0, -1, 1]), ValueError, "partial=True"),
        (lambda: TREES.log_prob([-1, 0.0, 1, 1]), TypeError, "integers"),
        (lambda: TREES.condition(np.zeros((3, 4), int)), ValueError, "broadcast"),
        (lambda: LABELED.score(np.zeros((2, 3), int)), TypeError, "pair"),
        (lambda: LABELED.score(([0, 0, 1], [0, 0, 2])), ValueError, r"labels\[2\] is 2"),
        (lambda: TREES.expectation(np.zeros((3, 3))), ValueError, "shaped like the scores"),
        (lambda: TREES.kl_divergence(ZEROS), TypeError, "other is a ndarray"),
        (lambda: TREES.kl_divergence(ProjectiveTrees(ZEROS, single_root=True)), TypeError, "other"),
        (lambda: TREES.kl_divergence(directed(ZEROS)), ValueError, r"different lengths\[1\]"),
        (lambda: directed(ZEROS, single_root=False).cross_entropy(TREES), ValueError, "same trees"),
        (lambda: TREES.renyi_entropy(-1), ValueError, "alpha"),
        (lambda: TREES.renyi_entropy(np.nan), ValueError, "alpha"),
        (lambda: TREES.top_k(-1), ValueError, "k must be"),
        (lambda: TREES.top_k(2.0), TypeError, "k must be"),
        (lambda: TREES.sample(-2), ValueError, "samples"),
        (lambda: TREES.sample(rng="seed"), TypeError, "rng"),
        (lambda: TREES.sample(rng=-1), ValueError, "rng"),
        (lambda: TREES.relaxed_sample(0), ValueError, "temperature"),
    ],
)
def test_bad_input_is_refused(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_libraries_do_not_mix():
    torch, jax = Library("torch"), Library("jax")
    tensors = directed(torch.array(ZEROS))
    for call in (
        lambda: tensors.expectation(ZEROS),
        lambda: tensors.kl_divergence(directed(ZEROS)),
        lambda: tensors.log_prob(jax.array([-1, 0, 1, 2])),
        lambda: directed(ZEROS, lengths=torch.array([1, 2])),
    ):
        with pytest.raises(TypeError, match="one library"):
            call()


@pytest.mark.parametrize(("given", "used"), [("f2", "float32"), ("i4", "float"), ("?", "float")])
def test_other_dtypes_become_floats(library, given, used):
    log_z = directed(library.array(np.ones((4, 4), given))).log_partition()
    assert used in str(log_z.dtype)
    assert to_numpy(log_z) == pytest.approx(3 + np.log(9))


def test_foreign_byte_order_and_unaligned_memory(rng):
    scores = rng.normal(size=(20, 20))
    unaligned = np.frombuffer(b"\0" + scores.tobytes(), offset=1).reshape(20, 20)
    for same in (unaligned, scores.astype(scores.dtype.newbyteorder())):
        np.testing.assert_array_equal(directed(same).marginals(), directed(scores).marginals())


def test_lengths_and_other_arguments_broadcast(library):
    trees = directed(library.array(ZEROS[0]), lengths=[[0], [1], [2], [3]])
    assert np.exp(to_numpy(trees.log_partition())).round().tolist() == [[1], [1], [2], [9]]
    assert trees.covariance(library.array(np.ones((5, 4, 4)))).shape == (4, 5, 4, 4)
    assert trees.condition([[-1, 0, -1, -1]] * 3).entropy().shape == (4, 3)
    assert trees.sample((0, 2), rng=0).shape == (0, 2, 4, 1, 4)
    assert trees.top_k(0)[1].shape == (0, 4, 1)


def test_non_trees_are_outside_the_support(library):
    trees = directed(library.array(ZEROS[0]))
    non_trees = [[-1, 0, 3, 2], [-1, 0, 0, 1], [-1, 1, 0, 2], [-1, -1, -1, -1]]
    assert (to_numpy(trees.score(non_trees)) == -np.inf).all()
    assert (to_numpy(trees.log_prob(non_trees)) == -np.inf).all()


def test_an_unusable_arc_does_not_make_kl_infinite_but_an_unlikely_one_does():
    scores = np.zeros((3, 3))
    scores[0, 2] = -np.inf  # So the arc from 2 to 1 is in no tree.
    other = scores.copy()
    other[2, 1] = -np.inf
    assert directed(scores).kl_divergence(directed(other)) == 0
    scores[0, 2] = -5000
    assert directed(scores).kl_divergence(directed(other)) == np.inf


def test_asymmetry_is_named_but_rounding_is_allowed(library, rng):
    scores = rng.normal(size=(2, 5, 5))
    scores = scores + scores.mT
    nearly = UndirectedTrees(library.array(scores * (1 + 1e-15 * np.tri(5))))
    np.testing.assert_allclose(to_numpy(nearly.marginals()), UndirectedTrees(scores).marginals())
    for wrong in (scores[1, 3, 1] + 1e-6, -np.inf):
        scores[1, 3, 1] = wrong
        with pytest.raises(ValueError, match=r"scores\[1, 1, 3\] is .* but scores\[1, 3, 1\]"):
            UndirectedTrees(library.array(scores))
    assert np.isfinite(
        to_numpy(UndirectedTrees(library.array(scores), lengths=[0, 3]).entropy())
    ).all()


def test_half_precision_may_be_asymmetric_by_its_own_rounding(library):
    scores = np.float16([[0, 1], [1.001, 0]])
    assert (
        to_numpy(UndirectedTrees(library.array(scores)).log_partition())
        == scores.mean(dtype="f") * 2
    )


def test_objects_copy_and_pickle():
    for twin in (copy.deepcopy(TREES), pickle.loads(pickle.dumps(TREES))):
        assert twin.kl_divergence(TREES).tolist() == [0, 0]
    with pytest.raises(AttributeError):
        TREES.scores = ZEROS
