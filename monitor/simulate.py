"""A seeded line camera that looks at a machined flange, for the demo, tests and benchmarks.

camera = LineCamera(Conditions(channels=3, flicker=0.03), seed=1)
baseline = camera.frames(200)
bad_part = camera.shoot(Defect(top=60, left=120, height=12, width=12, contrast=2))
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import ndimage

from monitor.images.image import Image
from srpm.arrays import Float32

# Red, green and blue. They leave room for noise and flicker at both ends of 8 bits.
BELT = (52, 68, 74)
STEEL = (164, 168, 176)
BRASS = (186, 156, 88)
BOLT_HOLES = 6
# The smallest whole number at which Student's t has a variance.
HEAVY_TAIL_DEGREES = 3


@dataclass(frozen=True)
class Conditions:
    """The size of the frames, and what varies between good ones."""

    height: int = 256
    width: int = 256
    channels: Literal[1, 3] = 1
    noise: float = 4.0  # Standard deviation, in grey levels.
    heavy_tails: bool = False
    correlation: float = 0.0  # Of a pixel's noise from one frame to the next.
    flicker: float = 0.0  # Standard deviation of the gain.
    shake: float = 0.0  # The largest shift along each axis, in pixels.


@dataclass(frozen=True)
class Defect:
    """A mark in a box of pixels. `contrast` is in noise deviations, and negative is darker."""

    top: int
    left: int
    height: int
    width: int
    contrast: float
    shape: Literal["square", "stain", "scratch"] = "square"

    def coverage(self, height: int, width: int) -> Float32:
        """How much of the contrast each pixel of a frame takes, from 0 to 1."""
        # Both run from −1 to 1 across the box.
        down = (2 * (np.arange(height)[:, None] - self.top) + 1) / self.height - 1
        across = (2 * (np.arange(width) - self.left) + 1) / self.width - 1
        share = ((abs(down) < 1) & (abs(across) < 1)).astype(np.float32)
        if self.shape == "stain":
            angle = np.arctan2(down, across)
            outline = 0.84 + 0.1 * np.sin(3 * angle) + 0.06 * np.cos(5 * angle + 1)
            share *= np.clip(5 * (outline - np.hypot(down, across)), 0, 1)
        elif self.shape == "scratch":
            distance = abs(down - across + 0.2 * (1 - across**2)) * min(self.height, self.width) / 2
            share *= np.clip(2 - distance, 0, 1)
        return share


class LineCamera:
    """Gives the same 8-bit frames for the same conditions, seed and calls."""

    def __init__(self, conditions: Conditions | None = None, seed: int = 0) -> None:
        self.conditions = conditions or Conditions()
        self._random = np.random.default_rng(seed)
        self.scene = draw_flange(self.conditions, self._random)
        self._noise = self._fresh_noise()

    def shoot(self, *defects: Defect, gain: float = 1.0) -> Image:
        """The next frame. Defects lie on the part, so they shake and flicker with it."""
        conditions, scene = self.conditions, self.scene
        for defect in defects:
            coverage = defect.coverage(conditions.height, conditions.width)[..., None]
            scene = scene + coverage * np.float32(defect.contrast * conditions.noise)
        if conditions.shake:
            shift = self._random.uniform(-conditions.shake, conditions.shake, 2)
            planes = [ndimage.shift(plane, shift[::-1], mode="nearest") for plane in scene.T]
            scene = np.array(planes).T
        gain *= 1 + conditions.flicker * self._random.standard_normal()
        kept = conditions.correlation
        self._noise = kept * self._noise + (1 - kept**2) ** 0.5 * self._fresh_noise()
        values = np.rint(gain * scene + conditions.noise * self._noise)
        return Image(np.ascontiguousarray(values.clip(0, 255), dtype=np.uint8))

    def frames(self, count: int, *defects: Defect) -> list[Image]:
        return [self.shoot(*defects) for _ in range(count)]

    def _fresh_noise(self) -> Float32:
        """Independent values of unit variance."""
        if not self.conditions.heavy_tails:
            return self._random.standard_normal(self.scene.shape, dtype=np.float32)
        draws = self._random.standard_t(HEAVY_TAIL_DEGREES, self.scene.shape)
        return np.asarray(draws * (1 - 2 / HEAVY_TAIL_DEGREES) ** 0.5, dtype=np.float32)


def draw_flange(conditions: Conditions, random: np.random.Generator) -> Float32:
    """A turned steel flange with a brass hub and bolt holes, on a woven belt, without noise."""
    height, width = conditions.height, conditions.width
    pixel = 2 / min(height, width)  # The shorter side runs from −1 to 1.
    down = (np.arange(height)[:, None] - (height - 1) / 2) * pixel
    across = (np.arange(width) - (width - 1) / 2) * pixel
    radius, angle = np.hypot(down, across), np.arctan2(down, across)

    def disc(size: float, row: float = 0.0, column: float = 0.0) -> Float32:
        inside = (size - np.hypot(down - row, across - column)) / (1.5 * pixel)
        return np.asarray(np.clip(inside + 0.5, 0, 1), dtype=np.float32)

    grain = ndimage.gaussian_filter(random.standard_normal((height, width)), 1.2)
    belt = 1 + 0.07 * np.sin(40 * down) * np.sin(40 * across) + 0.15 * grain
    grooves = np.interp(radius, np.linspace(0, 1, 70), random.standard_normal(70))
    sheen = 1 + 0.1 * np.cos(2 * angle - 1.2) + 0.02 * grooves + 0.03 * grain
    bevel = 1 + 0.2 * np.cos(angle + 2.2)  # Lit from the upper left.
    layers = [
        (0.3 * disc(0.88, 0.03, 0.03), BELT, 0.2 * belt),
        (disc(0.86), STEEL, 0.85 * bevel),
        (disc(0.82), STEEL, sheen),
        (disc(0.40), BRASS, 0.85 * bevel),
        (disc(0.36), BRASS, sheen),
        (disc(0.21), BRASS, 0.7 * (2 - bevel)),
        (disc(0.18), BELT, 0.8 * belt),
    ]
    for turn in np.arange(BOLT_HOLES) * 2 * np.pi / BOLT_HOLES:
        centre = 0.62 * np.sin(turn), 0.62 * np.cos(turn)
        layers += [(disc(0.095, *centre), STEEL, 0.7 * sheen), (disc(0.07, *centre), BELT, belt)]
    scene = belt[..., None] * BELT
    for cover, colour, shading in layers:
        scene += cover[..., None] * (shading[..., None] * colour - scene)
    if conditions.channels == 1:
        scene = scene.mean(axis=-1, keepdims=True)
    return np.asarray(scene, dtype=np.float32)
