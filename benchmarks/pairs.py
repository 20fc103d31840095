"""Accuracy with one reference image: public pairs, simulated pairs, and planted volumes."""

import argparse
import json
import subprocess
import sys
import tempfile
import tracemalloc
from itertools import product
from pathlib import Path

import numpy as np

import srpm
from benchmarks.classic import classic_mask
from benchmarks.measures import confusion, kappa
from benchmarks.simulated_pairs import NOISES, SHAPES, photograph, planted, scene, speckled
from monitor.images import Image, read_image
from monitor.pipeline import analyse, learn
from monitor.settings import AnalysisSettings

RADAR = ("ottawa", "bern", "yellow_river", "wenchuan", "yellow_river_coast")
OPTICAL = ("taizhou", "bastrop_fire", "madeirinha", "beijing", "las_vegas")
PRESETS = dict.fromkeys(RADAR, "radar") | dict.fromkeys(OPTICAL, "satellite")
BOX_MARGIN = 10
SIZES = ((48, 48), (100, 130), (256, 256), (240, 320, 3))


def compare(reference, images, *options):
    """What `srpm-monitor compare --json` prints."""
    command = [sys.executable, "-m", "monitor", "compare", reference, *images, "--json", *options]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def mask(path):
    return read_image(path).values[..., 0] > 127


def compared(folder, preset):
    """The result for a pair's folder, and its mask."""
    before, after = (next(folder.glob(f"{name}.*")) for name in ("before", "after"))
    with tempfile.TemporaryDirectory() as maps:
        [result] = compare(before, [after], "--preset", preset, "--maps", maps)
        return result, mask(Path(maps, "after.png"))


def public_pairs(data):
    kappas = {}
    for name, preset in (PRESETS | {"tiszadob": "satellite"}).items():
        folder = data / "pairs" / name
        (result, found), truth = compared(folder, preset), mask(folder / "mask.png")
        labelled = folder / "labelled.png"
        scored = mask(labelled) if labelled.exists() else np.ones_like(truth)
        pair = (read_image(next(folder.glob(f"{each}.*"))).values for each in ("before", "after"))
        masks = found, classic_mask(*pair, preset == "radar")
        own, peer = kappas[name] = [kappa(confusion(each[scored], truth[scored])) for each in masks]
        print(f"{name:<18} kappa {own:6.3f}, classic {peer:6.3f}; score {result['score']:.2f}")
    own, peer = np.mean([kappas[name] for name in PRESETS], axis=0)
    print(f"mean kappa without tiszadob {own:.3f}, classic {peer:.3f}")


def circuit_boards(data):
    from scipy import ndimage

    found, boxes, false = 0, 0, []
    for folder in sorted((data / "pairs" / "circuit_boards").iterdir()):
        labels, count = ndimage.label(compared(folder, "camera")[1], np.ones((3, 3)))
        areas, explained = np.bincount(labels.ravel()), np.zeros(count, bool)
        for left, top, right, bottom, _ in np.loadtxt(folder / "boxes.txt", int):
            near = labels[
                max(top - BOX_MARGIN, 0) : bottom + BOX_MARGIN,
                max(left - BOX_MARGIN, 0) : right + BOX_MARGIN,
            ]
            inside = (2 * np.bincount(near.ravel(), minlength=count + 1) >= areas)[1:]
            found, boxes, explained = found + inside.any(), boxes + 1, explained | inside
        false.append(int(np.count_nonzero(~explained)))
    print(f"circuit boards: {found} of {boxes} boxes; false regions by board {false}")


def good_pairs(data):
    """Two in-control pictures, whose differences one picture cannot know to be harmless."""
    bottles = sorted((data / "parts" / "bottle" / "train" / "good").iterdir())[:40]
    canoe = sorted((data / "sequences" / "canoe" / "frames").iterdir())[:800:20]
    for name, paths in ("bottle", bottles), ("canoe", canoe):
        pictures = [read_image(path) for path in paths]
        results = [
            analyse(learn([before], AnalysisSettings()), after)
            for before, after in zip(pictures[::2], pictures[1::2], strict=True)
        ]
        summarise(f"good {name}", results)


def summarise(name, results):
    scored = [each for each in results if each.status == "scored"]
    psi, score = np.array([(each.psi, each.score) for each in scored] or [(0, 0)]).T
    print(
        f"{name:<24} {len(scored)} of {len(results)} scored, {np.count_nonzero(score > 1.5)} "
        f"different; psi median {np.median(psi):.4f}, highest {psi.max():.4f}"
    )


def unchanged_pairs(seeds):
    looks = {("radar", f"speckle {count}"): count for count in (1, 4)}
    for preset, noise in [*product(("camera", "satellite"), NOISES), *looks]:
        results = []
        for seed, shape, level in product(seeds, SIZES, (1, 3, 8)):
            random = np.random.default_rng([seed, level, *shape])
            clean = scene(random, shape)
            before, after = (
                speckled(random, 10 ** (clean / 100), looks[preset, noise])
                if preset == "radar"
                else photograph(random, clean, noise, level)
                for _ in range(2)
            )
            baseline = learn([Image(np.atleast_3d(before))], AnalysisSettings(preset=preset))
            results.append(analyse(baseline, Image(np.atleast_3d(after))))
        summarise(f"{preset}, {noise}", results)


def volumes(seed):
    contrasts = (2, 4, 10)
    print(f"96^3 with 2% changed: error of psi at {contrasts} times the noise; peak of arrays")
    for (noise, level), kind in product([("gaussian", 2), ("gaussian", 15), ("heavy", 5)], SHAPES):
        random = np.random.default_rng([seed, level, SHAPES.index(kind)])
        clean = scene(random, (96, 96, 96))
        truth = planted(random, clean.shape, kind, 0.02)
        tracemalloc.start()
        reference = srpm.fit(photograph(random, clean, noise, level), channel_axis=None)
        errors = [
            reference.compare(
                photograph(random, clean + level * contrast * truth, noise, level)
            ).psi
            - truth.mean()
            for contrast in contrasts
        ]
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        print(
            f"{kind:<6} {noise:<8} {level:>2}",
            *(f"{each:+.4f}" for each in errors),
            f"{peak:.0f} MB",
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="Without it, only simulations run.")
    parser.add_argument("--only", choices=["public", "unchanged", "volumes"])
    parser.add_argument("--seed", type=int, default=3000)
    arguments = parser.parse_args()
    if arguments.data and arguments.only in (None, "public"):
        public_pairs(arguments.data)
        circuit_boards(arguments.data)
        good_pairs(arguments.data)
    if arguments.only in (None, "unchanged"):
        unchanged_pairs(range(arguments.seed, arguments.seed + 3))
    if arguments.only in (None, "volumes"):
        volumes(arguments.seed)


if __name__ == "__main__":
    main()
