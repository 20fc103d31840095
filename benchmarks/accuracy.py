"""Accuracy of the camera preset, through the `compare` command, beside OpenCV's MOG2 and KNN.

python -m benchmarks.accuracy --data DIR [--only NAME ...]
"""

import argparse
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measures import auc, confusion, f1
from benchmarks.planted import KINDS, moving_material, plant
from monitor.simulate import Conditions, Defect, LineCamera

SEQUENCES = {"canoe": 799, "sunlight": 56}  # The frames that are learned from.
PEERS = {"MOG2": cv2.createBackgroundSubtractorMOG2, "KNN": cv2.createBackgroundSubtractorKNN}


def read(path):
    return cv2.imread(str(path), cv2.IMREAD_UNCHANGED)


def read_masks(paths):
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) > 127 for path in paths]


def compare(good, tested, *options):
    """Each tested frame's JSON line, and its mask. A frame that is not judged has an empty one."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for part, frames in (("good", good), ("tested", tested)):
            (folder / part).mkdir()
            for index, frame in enumerate(frames):
                cv2.imwrite(str(folder / part / f"{index}.png"), frame)
        command = [sys.executable, "-m", "monitor", "compare", "good", "tested", "--json"]
        command += ["--maps", "maps", *options]
        output = subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE).stdout
        maps = (folder / "maps" / f"{index}.png" for index in range(len(tested)))
        masks = [
            read(each) > 127 if each.exists() else np.zeros(good[0].shape[:2], bool)
            for each in maps
        ]
    return [json.loads(line) for line in output.splitlines()], masks


def mask_f1(found, truth):
    return f1(sum(map(confusion, found, truth)))


def image_auc(lines, defective):
    scores = np.array([np.inf if line["score"] is None else line["score"] for line in lines])
    return auc(scores[~defective], scores[defective])


def peer_f1(create, good, tested, truth):
    """Defaults and a 5 × 5 median, shadows as background; the better of adapting and frozen."""
    results = []
    for rate in (-1, 0):
        subtractor = create()
        for frame in good:
            subtractor.apply(frame)
        found = [cv2.medianBlur(subtractor.apply(frame, None, rate), 5) == 255 for frame in tested]
        results.append(mask_f1(found, truth))
    return max(results)


def shake(frames, truth, steady):
    """Shifts of up to 6 pixels and gains of ±15% on every frame after the first `steady`."""
    random, first_mask = np.random.default_rng(0), len(frames) - len(truth)
    frames, truth = list(frames), list(truth)
    for index in range(steady, len(frames)):
        matrix = np.c_[np.eye(2), random.uniform(-6, 6, 2)]
        move = partial(cv2.warpAffine, M=matrix, dsize=None, borderMode=cv2.BORDER_REFLECT)
        frames[index] = cv2.convertScaleAbs(move(frames[index]), alpha=random.uniform(0.85, 1.15))
        if index >= first_mask:
            truth[index - first_mask] = move(truth[index - first_mask].astype(np.float32)) > 0.5
    return frames, truth


def sequence(name, data, shaken=None):
    folder, learned = data / "sequences" / name, SEQUENCES[name]
    frames = [read(path) for path in sorted((folder / "frames").iterdir())]
    truth = read_masks(sorted((folder / "masks").iterdir()))
    if shaken:
        frames, truth = shake(frames, truth, learned if shaken == "after the baseline" else 0)
    good, tested = frames[:learned], frames[learned:]
    peers = {peer: peer_f1(create, good, tested, truth) for peer, create in PEERS.items()}
    label = f"{name} shaken {shaken}" if shaken else name
    yield f"{label}, mask F1", mask_f1(compare(good, tested)[1], truth), peers


def bottle(data, *options):
    folder, label = data / "parts" / "bottle", " ".join(["bottle", *options])
    good = [read(path) for path in sorted((folder / "train" / "good").iterdir())]
    paths = sorted((folder / "test").glob("*/*.png"))
    tested = [read(path) for path in paths]
    defective = np.array([path.parent.name != "good" for path in paths])
    masks = [folder / "ground_truth" / path.parent.name / f"{path.stem}_mask.png" for path in paths]
    truth = [
        read_masks([mask])[0] if mask.exists() else np.zeros((256, 256), bool) for mask in masks
    ]
    lines, found = compare(good, tested, *options)
    peers = {peer: peer_f1(create, good, tested, truth) for peer, create in PEERS.items()}
    yield f"{label}, image AUROC", image_auc(lines, defective), {}
    yield f"{label}, mask F1", mask_f1(found, truth), peers


def material(_):
    """Scratches of 15 to 35 grey levels, and stains that darken by 10 to 22%."""
    for kind in ("felt", "metal", "fabric"):
        random = np.random.default_rng(1)
        frames = moving_material(random, kind, 320)
        defective = np.arange(120) >= 60
        tested = frames[200:260]
        for index, frame in enumerate(frames[260:]):
            planted, _ = plant(
                random, frame, ("scratch", "stain")[index % 2], random.uniform(20, 50)
            )
            tested.append(cv2.addWeighted(frame, 0.5, planted, 0.5, 0))
        yield (
            f"moving {kind}, image AUROC",
            image_auc(compare(frames[:200], tested)[0], defective),
            {},
        )


def planted_in_good_frames(data):
    """The suite on which the outline's constants are chosen. It uses no labelled frame."""
    for name, pattern, learned, last in (
        ("canoe", "sequences/canoe/frames/*", 600, 799),
        ("bottle", "parts/bottle/train/good/*", 170, 209),
    ):
        random, frames = (
            np.random.default_rng(0),
            [read(path) for path in sorted(data.glob(pattern))[:last]],
        )
        cases = [(kind, size) for kind in KINDS for size in (10, 16, 24, 36, 54, 75)]
        tested, truth = zip(
            *(plant(random, frames[random.integers(learned, last)], *case) for case in cases),
            strict=True,
        )
        yield (
            f"planted in {name}, mask F1",
            mask_f1(compare(frames[:learned], tested)[1], truth),
            {},
        )


def faint(_):
    """Squares and stains 16 to 110 pixels high, on the simulated colour camera."""
    random, camera = np.random.default_rng(0), LineCamera(Conditions(240, 320, 3), seed=1)
    good = [image.values for image in camera.frames(100)]
    for contrast in (0.3, 0.6, 1.2):
        marks = []
        for shape in ("square", "stain") * 20:
            side = int(random.uniform(16, 110))
            top, left = random.integers(0, [240 - side, 320 - side]).tolist()
            marks.append(Defect(top, left, side, side, contrast * random.choice([-1, 1]), shape))
        found = compare(good, [camera.shoot(mark).values for mark in marks])[1]
        truth = [mark.coverage(240, 320) > 0.5 for mark in marks]
        yield f"faint marks of {contrast} deviations, mask F1", mask_f1(found, truth), {}


STUDIES = {
    "canoe": partial(sequence, "canoe"),
    "shaken": partial(sequence, "canoe", shaken="throughout"),
    "shaken-later": partial(sequence, "canoe", shaken="after the baseline"),
    "sunlight": partial(sequence, "sunlight"),
    "bottle": bottle,
    "learned": lambda data: bottle(data, "--features", "learned"),
    "material": material,
    "planted": planted_in_good_frames,
    "faint": faint,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=STUDIES, default=list(STUDIES))
    arguments = parser.parse_args()
    print("| Data | srpm-monitor | MOG2 | KNN |\n|---|---|---|---|")
    for name in arguments.only:
        for label, value, peers in STUDIES[name](arguments.data):
            cells = [f"{peers[peer]:.3f}" if peers else "" for peer in PEERS]
            print(f"| {label} | {value:.4f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
