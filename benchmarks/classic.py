"""The classic unsupervised change maps, as a peer: a difference image, then PCA and k-means."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg, stats
from scipy.cluster.vq import kmeans2

BLOCK, COMPONENTS = 5, 3
MAD_ROUNDS = 30


def classic_mask(before, after, is_radar):
    """Of two arrays of (rows, columns, bands)."""
    before, after = (np.nan_to_num(each.astype(float)) for each in (before, after))
    return pca_k_means(log_ratio(before, after) if is_radar else ir_mad(before, after))


def log_ratio(before, after):
    return np.linalg.norm(np.log1p(after) - np.log1p(before), axis=-1)


def ir_mad(before, after):
    """The root of the chi-square of iteratively reweighted MAD variates (Nielsen 2007)."""
    bands = before.shape[-1]
    both = np.concatenate([before, after], axis=-1).reshape(-1, 2 * bands)
    weights = np.ones(len(both))
    for _ in range(MAD_ROUNDS):
        centred = both - np.average(both, axis=0, weights=weights)
        covariance = np.cov(centred.T, aweights=weights) + 1e-9 * np.diag(both.var(axis=0))
        first, second = (
            linalg.inv(linalg.cholesky(covariance[own, own]))
            for own in (slice(bands), slice(bands, None))
        )
        left, correlations, right = linalg.svd(first.T @ covariance[:bands, bands:] @ second)
        variates = centred[:, :bands] @ first @ left - centred[:, bands:] @ second @ right.T
        chi_square = (variates**2 / np.maximum(2 * (1 - correlations), 1e-9)).sum(axis=1)
        weights = stats.chi2.sf(chi_square, bands)
    return np.sqrt(chi_square).reshape(before.shape[:2])


def pca_k_means(difference):
    """Each pixel's neighbourhood, on the blocks' principal axes, in two clusters (Celik 2009)."""
    windows = sliding_window_view(np.pad(difference, BLOCK // 2, "reflect"), (BLOCK, BLOCK))
    blocks = windows[::BLOCK, ::BLOCK].reshape(-1, BLOCK**2)
    axes = linalg.eigh(np.cov(blocks.T))[1][:, -COMPONENTS:]
    labels = kmeans2(windows.reshape(-1, BLOCK**2) @ axes, 2, iter=30, minit="++", seed=0)[1]
    mask = labels.reshape(difference.shape) == 1
    return mask if difference[mask].mean() > difference[~mask].mean() else ~mask
