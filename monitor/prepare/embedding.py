"""A few principal components of a pretrained network's features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from monitor.errors import UserError
from srpm.arrays import Float32
from srpm.prepare.planes import median_frame

COMPONENTS = 20


@dataclass(frozen=True)
class Embedding:
    backbone: str
    filler: Float32  # A typical frame, shown to the network in place of invalid pixels.
    black: float
    white: float
    axes: Float32 | None = None  # (components, features)

    def embed(self, planes: Float32) -> Float32:
        """(rows, columns, components) of prepared planes; NaN where most of a cell is invalid."""
        try:
            from monitor.prepare.backbones import STRIDE, extract
        except ImportError as error:
            raise UserError("learned features need the extra: pip install '.[learned]'") from error
        valid = np.isfinite(planes[0])
        picture = (np.where(valid, planes, self.filler) - self.black) / (self.white - self.black)
        rgb = picture[:3] if len(picture) >= 3 else picture[[0, 0, 0]]
        features = np.moveaxis(extract(self.backbone, rgb.astype(np.float32)), 0, -1)
        if self.axes is not None:
            features = features @ self.axes.T
        whole_cells = np.pad(valid, [(0, -length % STRIDE) for length in valid.shape], mode="edge")
        shares = whole_cells.reshape(len(features), STRIDE, -1, STRIDE).mean(axis=(1, 3))
        return np.where(shares[..., None] > 0.5, features, np.float32(np.nan))


def learn_embedding(backbone: str, frames: Sequence[Float32], ceiling: float) -> Embedding:
    """From a few prepared frames."""
    typical = median_frame(frames)
    black, white = (
        (0.0, 255.0) if ceiling == 255 else np.nanquantile(typical, [0.001, 0.999]).tolist()
    )
    filler = np.nan_to_num(typical, nan=float(np.nanmean(typical)))
    embedding = Embedding(backbone, filler, black, white if white > black else black + 1)
    features = np.array([embedding.embed(frame) for frame in frames])
    points = features[np.isfinite(features[..., 0])]
    _, axes = np.linalg.eigh(np.cov(points, rowvar=False))
    return replace(embedding, axes=axes[:, ::-1][:, :COMPONENTS].T.astype(np.float32))
