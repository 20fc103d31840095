"""The public and the simulated sets on which the camera preset is measured."""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from benchmarks.planted import moving_material, plant
from monitor.images import read_image
from monitor.simulate import Conditions, Defect, LineCamera

PARTS = ("cookies", "juice_bottle", "commutator", "piston", "screw", "solar_cell", "wood")
MATERIALS = ("felt", "metal", "fabric")


@dataclass(frozen=True)
class Dataset:
    good: list  # To learn from.
    tested: list
    masks: list  # Of each tested frame; None for a defect that has none.
    defective: np.ndarray


def read(paths):
    return [read_image(path).values for path in sorted(paths)]


def read_mask(path):
    return read_image(path).values[..., 0] > 127


def parts(name, data):
    folder = data / "parts" / name
    paths = sorted(folder.glob("test/*/*"))
    tested, defective = read(paths), np.array([path.parent.name != "good" for path in paths])
    named = [folder / "ground_truth" / path.parent.name / f"{path.stem}_mask.png" for path in paths]
    blank = np.zeros(tested[0].shape[:2], bool)
    masks = [
        read_mask(mask) if mask.exists() else None if bad else blank
        for mask, bad in zip(named, defective, strict=True)
    ]
    return Dataset(read(folder.glob("train/good/*")), tested, masks, defective)


def sequence(name, data, shaken_from=None, learned=None):
    """The frames that have masks are tested, and the `learned` before them are the baseline.

    Shaking is by up to 6 pixels, with gains of ±15%.
    """
    folder, random = data / "sequences" / name, np.random.default_rng(0)
    frames = read(folder.glob("frames/*"))
    masks = [read_mask(path) for path in sorted(folder.glob("masks/*"))]
    first = len(frames) - len(masks)
    for index in range(len(frames) if shaken_from is None else shaken_from, len(frames)):
        matrix = np.c_[np.eye(2), random.uniform(-6, 6, 2)]
        move = partial(cv2.warpAffine, M=matrix, dsize=None, borderMode=cv2.BORDER_REFLECT)
        frames[index] = cv2.convertScaleAbs(move(frames[index]), alpha=random.uniform(0.85, 1.15))
        if index >= first:
            masks[index - first] = move(masks[index - first].astype(np.float32)) > 0.5
    good = frames[first - (learned or first) : first]
    return Dataset(good, frames[first:], masks, np.array([mask.any() for mask in masks]))


def material(kind, _):
    """Scratches of 15 to 35 grey levels, and stains that darken by 10 to 22%."""
    random = np.random.default_rng(1)
    frames = moving_material(random, kind, 320)
    tested, masks = frames[200:260], [np.zeros(frames[0].shape, bool)] * 60
    for index, frame in enumerate(frames[260:]):
        planted, mask = plant(
            random, frame, ("scratch", "stain")[index % 2], random.uniform(20, 50)
        )
        tested.append(cv2.addWeighted(frame, 0.5, planted, 0.5, 0))
        masks.append(mask)
    return Dataset(frames[:200], tested, masks, np.arange(120) >= 60)


def faint_marks(contrast, _):
    """Squares and stains 16 to 110 pixels high, on the simulated colour camera."""
    random, camera = np.random.default_rng(0), LineCamera(Conditions(240, 320, 3), seed=1)
    good, marks = [image.values for image in camera.frames(100)], []
    for shape in ("square", "stain") * 20:
        side = int(random.uniform(16, 110))
        top, left = random.integers(0, [240 - side, 320 - side]).tolist()
        marks.append(Defect(top, left, side, side, contrast * random.choice([-1, 1]), shape))
    masks = [mark.coverage(240, 320) > 0.5 for mark in marks]
    return Dataset(good, [camera.shoot(mark).values for mark in marks], masks, np.ones(40, bool))


DATASETS = {
    **{name: partial(parts, name) for name in (*PARTS, "bottle")},
    "canoe": partial(sequence, "canoe"),
    "sunlight": partial(sequence, "sunlight"),
    "canoe-shaken": partial(sequence, "canoe", shaken_from=0),
    "canoe-shaken-later": partial(sequence, "canoe", shaken_from=799),
    "canoe-shaken-short": partial(sequence, "canoe", shaken_from=0, learned=50),
    **{kind: partial(material, kind) for kind in MATERIALS},
    **{f"marks-{each}": partial(faint_marks, each) for each in (0.3, 0.6, 1.2)},
}
