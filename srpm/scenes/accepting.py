"""Adding the new look of some ground to what is normal. Its old look stays normal too."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from srpm.runlength import Runs
from srpm.scenes.acquisition import Acquisition
from srpm.scenes.reference import SceneReference
from srpm.tiling import tiles
from srpm.variants import MARGIN, learn_variant

RELATIVE_DEVIATION = 0.3  # Cleared ground varies with the season.


def accept_ground(
    reference: SceneReference, scenes: Sequence[Acquisition], ground: Runs
) -> SceneReference:
    """A variant for each patch in each tile. The noise is that of the first scene."""
    registered = [reference.conditions(each)[:2] for each in scenes]
    residuals, variants = registered[0][1].noise.residuals((1, 1, 1)), []
    widened = ground.dilated(MARGIN)
    for tile in tiles(*reference.ground.size):
        own = widened.within(Runs.box(tile))
        for patch in own.split(own.labels()).values():
            rows, columns = window = patch.window
            pairs = [reference.pair(scene, window, conditions) for scene, conditions in registered]
            departures = np.stack([each.observed - each.expected for each in pairs])
            corner, gain = (rows.start, columns.start), residuals.standard.gain
            area = patch.mask(window)[None]
            variants.append(
                learn_variant(corner, departures, area, residuals, gain, RELATIVE_DEVIATION)
            )
    return replace(reference, variants=(*reference.variants, *variants))
