"""A small problem with its derivatives by enumeration, for the tests of transforms."""

import numpy as np
from families import Family
from libraries import to_numpy

FAMILY = Family(single_root=True)
SCORES, DIRECTION = np.random.default_rng(1).normal(size=(2, 3, 4, 4))
SCORES[0, 2, 1] = -np.inf
HEADS = np.array([-1, 0, 1, 1])

TWINS = [FAMILY.enumerated(scores) for scores in SCORES]
LOG_Z = np.array([twin.log_z for twin in TWINS])
LOG_PROB = np.array([twin.log_probs[twin.index(HEADS)[0]] for twin in TWINS])
MARGINALS = np.array([twin.marginals() for twin in TWINS])
PRODUCT = np.array([twin.covariance(twin.sums(v)) for twin, v in zip(TWINS, DIRECTION)])
ENTROPY = np.array([-twin.mean(twin.log_probs) for twin in TWINS])
ENTROPY_GRADIENT = np.array([-twin.covariance(twin.log_probs) for twin in TWINS])
BEST = np.array([twin.parts[0][twin.scores.argmax()] for twin in TWINS])
_UNITS = np.eye(16).reshape(16, 4, 4)
HESSIAN = np.array([TWINS[0].covariance(TWINS[0].sums(u)) for u in _UNITS]).reshape(4, 4, 4, 4)
_CENTRED = np.array([TWINS[0].sums(u) for u in _UNITS]) - MARGINALS[0].reshape(16, 1)
THIRD = np.einsum("at,bt,ct,t", _CENTRED, _CENTRED, _CENTRED, TWINS[0].probs, optimize=True)
THIRD = THIRD.reshape((4,) * 6)


def log_z(scores):
    return FAMILY.trees(scores).log_partition().sum()


def marginals(scores):
    return FAMILY.trees(scores).marginals()


def entropy(scores):
    return FAMILY.trees(scores).entropy().sum()


def close(result, expected, tolerance=1e-11):
    np.testing.assert_allclose(to_numpy(result), expected, atol=tolerance, rtol=0)
