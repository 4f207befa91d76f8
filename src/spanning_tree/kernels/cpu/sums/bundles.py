"""The tasks that are compiled together. Any other is compiled by itself.

A solver takes most of a kernel's time to compile, so the tasks of a training run share one.
"""

from .information import Entropy, Likelihood, LikelihoodRatio
from .logarithms import LogMarginals
from .partition import LogPartition, LogProb, Normaliser

BUNDLES = (
    (LogPartition(), LogProb(), Entropy()),
    (LogPartition(1), LogPartition(1, True), Normaliser(), Likelihood(), LikelihoodRatio()),
    (LogMarginals(0, True), LogMarginals(0, False)),
)
