"""A fitted reference, and the comparison of a frame with it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Array, Float32
from srpm.clusters import Clusters
from srpm.evidence.model import BaselineEvidence
from srpm.evidence.pair.model import PairEvidence
from srpm.evidence.pair.preparer import PairPreparer
from srpm.moves import FEWEST_ROUNDS, Moves, sample_moves
from srpm.prepare.planes import binned_planes, channels_last
from srpm.prepare.preparer import Prepared, Preparer
from srpm.result import ChangeMap, Result


@dataclass(frozen=True)
class Reference:
    """What `fit` learned of the in-control frames."""

    preparer: Preparer | PairPreparer
    evidence: BaselineEvidence | PairEvidence
    clusters: Clusters
    channel_axis: int | None

    def compare(self, image: ArrayLike, seed: int = 0, sweeps: int | None = None) -> Result:
        """Sample ψ for an image laid out like the reference's. NaN marks an invalid pixel.

        `sweeps` fixes the number of draws; by default they stop once ψ is known well enough.
        Raises `AlignmentError` if the image does not show the reference's scene.
        """
        planes = self.planes(channels_last(image, self.channel_axis))
        return self.compare_prepared(self.preparer.prepare(planes), seed, sweeps)

    @property
    def shape(self) -> tuple[int, ...]:
        """Of an image, with its channels last."""
        return (*self.preparer.geometry.shape, self.clusters.channels)

    def planes(self, pixels: Array) -> Float32:
        """An image with its channels last, on the grid of sites."""
        if pixels.shape != self.shape:
            raise ValueError(f"the image has shape {pixels.shape} and the reference {self.shape}")
        return binned_planes(pixels, self.preparer.geometry.binning)

    def compare_prepared(self, frame: Prepared, seed: int = 0, sweeps: int | None = None) -> Result:
        weighing = self.evidence.weigh(frame.planes)
        valid = weighing.energy > 0
        count = int(np.count_nonzero(valid))
        valid_share = count / self.preparer.watched_sites
        if weighing.outline is None:
            draws = np.full(sweeps or FEWEST_ROUNDS, 0.0 if valid_share else np.nan)
            stay = np.zeros(valid.shape, np.float32)
            if count < valid.size:
                stay[~valid] = np.nan
            moves = Moves(draws, stay, 0)
        else:
            moves = sample_moves(
                self.clusters, frame.planes, weighing.outline.log_odds, seed=seed, sweeps=sweeps
            )
        sites = ChangeMap(self.preparer.geometry, frame.motion, moves.probability)
        return Result(moves.draws, weighing, sites, valid_share, frame.light, moves.inexact_draws)
