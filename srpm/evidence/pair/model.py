"""Weighing a frame against a single picture."""

from dataclasses import dataclass

import numpy as np

from srpm.arrays import Array, Float32
from srpm.evidence.scales import Pyramid
from srpm.evidence.weighing import Outline, Peak, Weighing
from srpm.kernels.neighbourhood import blur, dilate, erode

LIMIT = 1.5


@dataclass(frozen=True)
class PairEvidence:
    template: Float32
    floor: Array

    def weigh(self, planes: Float32) -> Weighing:
        valid = np.isfinite(planes[0] + self.template[0])
        before, after = np.where(valid, self.template, 0), np.where(valid, planes, 0)
        residuals = after - before
        spread = 1.48 * np.median(np.abs(residuals[:, valid]), axis=1) if valid.any() else 0
        slack = np.stack([dilate(plane, 1) - erode(plane, 1) for plane in before]) / 4
        residuals /= np.hypot(np.maximum(spread, self.floor)[:, None, None, None], slack)
        local = np.stack([blur(plane, 1) for plane in residuals.astype(np.float32)])
        size = np.sqrt(np.square(local).mean(axis=0))
        scores = size / np.float32(max(6 * np.median(size), 0.5))
        _, row, column = np.unravel_index(scores.argmax(), scores.shape)
        peak = Peak(float(scores.max()), (row / size.shape[1], column / size.shape[2]))
        outline = None
        if peak.score > LIMIT:
            strength = dilate(scores, 3)
            odds = np.where(strength > LIMIT, 16 * (scores / strength - 0.4), -np.inf)
            outline = Outline(np.where(valid, odds, np.nan).astype(np.float32), scores)
        pyramid = Pyramid(valid.shape)
        cells = pyramid.levels(pyramid.pool(local)[0])
        places = next(part for part in cells if max(part.shape[1:]) <= 24).mean(axis=1)
        energy = np.where(valid, size**2 + 1e-12, 0).astype(np.float32)
        return Weighing(peak, outline, energy, places, lambda window: peak)
