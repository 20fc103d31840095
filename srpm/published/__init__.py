"""The two-stage method of Guha and Qiu, "Bayesian Pairwise Comparison of High-Dimensional Images".

Equation numbers are theirs.
"""

from srpm.published.comparison import BayesFactor, PublishedComparison
from srpm.published.density import log_attraction, log_partition_density
from srpm.published.hyperparameters import Hyperparameters
from srpm.published.reference import PublishedReference, fit_published

__all__ = [
    "BayesFactor",
    "Hyperparameters",
    "PublishedComparison",
    "PublishedReference",
    "fit_published",
    "log_attraction",
    "log_partition_density",
]
