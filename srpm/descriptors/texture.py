"""Moving material has no mean at a site, so each pixel is predicted from those before it."""

from collections.abc import Sequence

import cv2
import numpy as np

from srpm.arrays import Float32
from srpm.preprocess.planes import grey

REACH = 4  # Of the autoregression, in sites.
SAMPLED_SITES = 4000  # Of each frame.


def learn_autoregression(frames: Sequence[Float32]) -> Float32:
    """The filter that leaves a causal autoregression's innovations, by least squares."""
    shape = REACH + 1, 2 * REACH + 1
    patches = []
    for planes in frames:
        windows = np.lib.stride_tricks.sliding_window_view(grey(planes[:, 0]), shape)
        stride = int(np.sqrt(planes[0].size / SAMPLED_SITES)) | 1
        patches.append(windows[::stride, ::stride].reshape(-1, np.prod(shape))[:, :-REACH])
    known = np.concatenate(patches).astype(float)
    known = known[np.isfinite(known).all(axis=1)]
    known -= known.sum() / max(known.size, 1)
    weights = np.linalg.lstsq(known[:, :-1], known[:, -1], rcond=1e-4)[0]
    return np.concatenate([-weights, [1], np.zeros(REACH)]).reshape(shape).astype(np.float32)


def innovations(planes: Float32, taps: Float32 | None) -> Float32:
    """Of (channels, 1, rows, columns). NaN at the edges, where too little comes before."""
    if taps is None:
        return planes
    filtered = np.stack(
        [cv2.filter2D(plane[0], -1, taps, anchor=(REACH, REACH)) for plane in planes]
    )
    filtered[:, :REACH] = filtered[..., :REACH] = filtered[..., -REACH:] = np.nan
    return filtered[:, None]
