"""Time and memory of the camera preset, beside a peer in the same run.

python -m benchmarks.speed --data DIR [--only NAME ...] [--peer-python PATH]
"""

import argparse
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks import commands
from benchmarks.planted import moving_material
from benchmarks.timing import seconds_each
from monitor.images import Image, read_image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera

SIZES = {
    "320 × 240": (240, 320, 3),
    "320 × 240, grey": (240, 320, 1),
    "1280 × 720": (720, 1280, 3),
    "1920 × 1080": (1080, 1920, 3),
    "2448 × 2048": (2048, 2448, 3),
}


def against_mog2(label, good, cases, **settings):
    """The unit is always MOG2's time for an in-control frame of the same stream."""
    baseline, subtractor = (
        learn(good, AnalysisSettings(**settings)),
        cv2.createBackgroundSubtractorMOG2(),
    )
    for image in good:
        subtractor.apply(image.values)
    unit = seconds_each(lambda image: subtractor.apply(image.values), cases["in control"])
    for name, images in cases.items():
        taken = seconds_each(lambda image: analyse(baseline, image), images)
        psi = np.mean([analyse(baseline, image).psi or 0 for image in images])
        yield (
            f"{label}, {name} (ψ {psi:.2f})",
            f"{1e3 * taken:.2f} ms",
            f"MOG2 {1e3 * unit:.2f} ms",
            f"{taken / unit:.2f}",
        )


def shaken(images, degrees):
    """By up to 3 pixels along each axis, and so many degrees."""
    random, moved = np.random.default_rng(0), []
    for image in images:
        middle = [length / 2 for length in image.values.shape[1::-1]]
        motion = cv2.getRotationMatrix2D(middle, random.uniform(-degrees, degrees), 1)
        motion[:, 2] += random.uniform(-3, 3, 2)
        values = cv2.warpAffine(image.values, motion, None, borderMode=cv2.BORDER_REPLICATE)
        moved.append(Image(np.atleast_3d(values)))
    return moved


def frames(_):
    for label, (height, width, channels) in SIZES.items():
        camera = LineCamera(Conditions(height, width, channels, flicker=0.02), seed=7)
        good, side, count = (
            camera.frames(40),
            int((0.05 * height * width) ** 0.5),
            40 if height < 500 else 12,
        )
        noise = np.random.default_rng(0).normal(0, 25, good[0].values.shape)
        cases = {
            "in control": camera.frames(count),
            "5% changed": camera.frames(6, Defect(height // 3, width // 3, side, side, -8)),
            "5% changed faintly": camera.frames(6, Defect(height // 3, width // 3, side, side, -1)),
            "changed all over": [
                Image((image.values + noise).clip(0, 255).astype(np.uint8)) for image in good[:4]
            ],
            "camera moved": [Image(np.roll(image.values, width // 4, 1)) for image in good[:4]],
        }
        cases["5% changed, in nine spots"] = camera.frames(
            6,
            *(
                Defect(down * height // 4, across * width // 4, side // 3, side // 3, -8)
                for down, across in product((1, 2, 3), repeat=2)
            ),
        )
        cases["shaken"] = shaken(cases["in control"], degrees=0)
        cases["shaken and turned"] = shaken(cases["in control"], degrees=0.5)
        yield from against_mog2(label, good, cases)


def canoe(options):
    images = [*map(read_image, sorted((options.data / "sequences/canoe/frames").iterdir()))]
    yield from against_mog2(
        "canoe", images[:200], {"in control": images[200:839], "with the canoe": images[900:1000]}
    )


def material(_):
    for side in (256, 1024):
        web = moving_material(np.random.default_rng(0), "metal", 80, side)
        images = [Image(frame[..., None]) for frame in web]
        yield from against_mog2(
            f"moving metal, grey {side} × {side}", images[:60], {"in control": images[60:]}
        )


STUDIES = {study.__name__: study for study in (frames, canoe, material, *commands.STUDIES)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    parser.add_argument("--peer-python", help="of an environment that has anomalib")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print("| Work | srpm-monitor | Peer | Ratio |\n|---|---|---|---|")
    for name in arguments.only:
        for row in STUDIES[name](arguments):
            print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main()
