"""Measures of accuracy that several benchmarks report."""

import numpy as np
from scipy.stats import rankdata


def auc(negatives, positives):
    """Area under the ROC curve; ties count half."""
    ranks = rankdata(np.concatenate([negatives, positives]))[len(negatives) :]
    return (ranks.mean() - (len(positives) + 1) / 2) / len(negatives)


def confusion(found, truth):
    """Counts of true negatives, false positives, false negatives and true positives."""
    return np.bincount((2 * truth.astype(np.uint8) + found).ravel(), minlength=4)


def f1(counts):
    _, false_positives, false_negatives, true_positives = counts
    return 2 * true_positives / max(2 * true_positives + false_positives + false_negatives, 1)


def kappa(counts):
    table = np.reshape(counts, (2, 2)) / np.sum(counts)
    chance = table.sum(axis=0) @ table.sum(axis=1)
    return (np.trace(table) - chance) / (1 - chance)
