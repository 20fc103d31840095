"""Learned descriptors: principal components of a pretrained network's features, in two layers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from srpm.arrays import Bools, Float32
from srpm.errors import BackboneError
from srpm.filters import blur, box_mean, resize
from srpm.kernels.linear import transform
from srpm.lazy import map_in_order
from srpm.networks.features import COARSE_STRIDE, SIDE_MULTIPLE, extract
from srpm.networks.weights import find_weights
from srpm.preprocess.planes import median_frame
from srpm.preprocess.preprocessor import Frame

SIDE = 256  # The network sees about this many pixels squared.
COMPONENTS = 64, 160  # Of the fine and the coarse layer.
COARSE_SHARE = 2 / 3  # Of the fused evidence.
SMOOTHING = 1.0  # Of the fused evidence, in fine sites.
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)[:, None, None]
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)[:, None, None]


def _at_network_size(planes: Float32) -> Float32:
    """Of the first three of (channels, rows, columns), or of the first if there are fewer."""
    scale = SIDE / np.sqrt(planes[0].size)
    size = [
        max(round(side * scale / SIDE_MULTIPLE), 1) * SIDE_MULTIPLE for side in planes.shape[:0:-1]
    ]
    method = cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR
    shown = planes[: 3 if len(planes) >= 3 else 1]
    return np.stack([cv2.resize(plane, size, interpolation=method) for plane in shown])


@dataclass(frozen=True)
class LearnedDescriptor:
    backbone: str
    digest: str  # SHA-256 of its weights.
    typical: Float32  # Shown to the network in place of invalid pixels.
    black: float
    white: float
    projections: list[Float32]  # For `transform`.

    def describe(self, frame: Frame) -> list[Float32]:
        return [
            transform(matrix, features.reshape(len(features), -1)).reshape(-1, *features.shape[1:])
            for matrix, features in zip(self.projections, self._features(frame), strict=True)
        ]

    def _features(self, frame: Frame) -> list[Float32]:
        if find_weights(self.backbone).digest != self.digest:
            raise BackboneError(f"backbone {self.backbone!r} has other weights than the baseline's")
        planes = _at_network_size(frame.planes[:, 0])
        if not (valid := np.isfinite(planes[0])).all():
            # Blended in, since the network would take a seam for an edge.
            seen = np.clip(
                2 * box_mean(valid[None].astype(np.float32), COARSE_STRIDE + 1) - 1, 0, 1
            )
            filler = self.typical * np.float32(frame.light)
            planes = filler + seen * np.where(valid, planes - filler, np.float32(0))
        picture = (planes - self.black) / (self.white - self.black)
        return extract(self.backbone, (picture - IMAGENET_MEAN) / IMAGENET_DEVIATION)


def fuse(fine: Float32, coarse: Float32, valid: Bools) -> Float32:
    """One map from the layers' distances, each over its usual one: what the coarse layer finds,
    placed by the fine one."""
    fused = (1 - COARSE_SHARE) * fine + COARSE_SHARE * resize(coarse, fine.shape) - 1
    fused *= resize(valid.view(np.uint8), fine.shape)
    return 1 + blur(fused, SMOOTHING, cv2.BORDER_CONSTANT)


def learn_descriptor(
    backbone: str, frames: Sequence[Frame], ceiling: float, threads: int = 1
) -> LearnedDescriptor:
    """From frames spread over the baseline."""
    typical = median_frame([_at_network_size(frame.planes[:, 0]) for frame in frames])
    values = np.concatenate([frame.planes[:3, :, ::4, ::4].ravel() for frame in frames])
    black, white = (0, 255) if ceiling == 255 else np.nanquantile(values, [0.001, 0.999]).tolist()
    typical = np.nan_to_num(typical, nan=float(np.nanmean(typical)))
    digest, white = find_weights(backbone).digest, white if white > black else black + 1
    plain = LearnedDescriptor(backbone, digest, typical, float(black), float(white), [])
    projections = [
        _principal_components(np.hstack([each.reshape(len(each), -1) for each in maps]), most)
        for *maps, most in zip(
            *map_in_order(plain._features, frames, threads), COMPONENTS, strict=True
        )
    ]
    return replace(plain, projections=projections)


def _principal_components(points: Float32, most: int) -> Float32:
    """Of the standardised features, scaled to a total variance of 1."""
    mean, deviation = points.mean(axis=1), points.std(axis=1)
    deviation += 1e-3 * deviation.mean() + 1e-12
    standard = (points - mean[:, None]) / deviation[:, None]
    variances, axes = np.linalg.eigh((standard @ standard.T).astype(float) / points.shape[1])
    matrix = axes.T[::-1][:most] / deviation / np.sqrt(max(variances[-most:].sum(), 1e-12))
    return np.column_stack([-matrix @ mean, matrix]).astype(np.float32)
