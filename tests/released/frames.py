"""The simulated frames behind the files that release 0.1.0 stored. Seeded, so tests remake them."""

import numpy as np

from benchmarks.simulated_pairs import scene, speckled
from monitor.images import write_image
from monitor.simulate import Conditions, Defect, LineCamera

SIDE = 64
MARK = Defect(top=20, left=24, height=20, width=20, contrast=-10)
# Each stream's settings. Its folder holds the baseline, GOOD good frames and then BAD marked ones.
STREAMS = {
    "camera": {"baseline_frames": 24, "regions": {"hub": [20, 20, 24, 24]}},
    "learned": {"baseline_frames": 16, "features": "learned"},
    "pair": {"baseline_frames": 1},
    "published": {"baseline_frames": 1, "preset": "published", "sweeps": 20},
    "satellite": {"baseline_frames": 9, "preset": "satellite"},
    "radar": {"baseline_frames": 1, "preset": "radar"},
}
GOOD, BAD = 3, 3


def frames(stream):
    """Without end: takes whether the frame is marked, and gives its 8-bit values."""
    preset = STREAMS[stream].get("preset")
    if preset not in ("satellite", "radar"):
        camera = LineCamera(Conditions(SIDE, SIDE, channels=3 if stream == "camera" else 1), seed=1)
        return lambda marked: camera.shoot(*[MARK] * marked).values
    random = np.random.default_rng(1)
    ground, mark = scene(random, (SIDE, SIDE)), MARK.coverage(SIDE, SIDE)

    def look(marked):
        if preset == "radar":
            values = speckled(random, ground / 2 / 6 ** (mark * marked), 8)
        else:
            values = random.normal(ground + 40 * mark * marked, 2)
        return np.rint(values).clip(0, 255).astype(np.uint8)[..., None]

    return look


def fill(folder, stream):
    """Write the stream's files, a week apart, and return the source of further frames."""
    shoot, learned = frames(stream), STREAMS[stream]["baseline_frames"]
    folder.mkdir(parents=True)
    for index, marked in enumerate([False] * (learned + GOOD) + [True] * BAD):
        write_image(folder / f"{np.datetime64('2024-01-01') + 7 * index}.png", shoot(marked))
    return shoot
