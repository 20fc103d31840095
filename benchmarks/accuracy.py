"""Accuracy of the camera preset on every set, with default settings, in one table.

python -m benchmarks.accuracy --data DIR [--only NAME ...] [--ablations] [--peers] [--cache DIR]
python -m benchmarks.accuracy --data DIR --check    # A quick part, against floors
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import xxhash

import srpm
from benchmarks import ablations
from benchmarks.datasets import DATASETS, PARTS
from benchmarks.measures import auc, confusion, f1
from srpm.descriptors import learned

PEERS = {"MOG2": cv2.createBackgroundSubtractorMOG2, "KNN": cv2.createBackgroundSubtractorKNN}
WITH_MASKS = ("cookies", "juice_bottle", "commutator", "wood", "bottle", "canoe", "sunlight")
COLUMNS = (
    "AUROC",
    "Defects that fail",
    "Good that do not pass",
    "Mask F1",
    "Interval holds",
    "High over low",
)
# Somewhat under what is measured, since processors round differently.
FLOORS = {
    "piston": {"AUROC": 0.99, "Defects that fail": 0.9},
    "screw": {"AUROC": 0.92, "Defects that fail": 0.55},
    "bottle": {"AUROC": 0.99, "Mask F1": 0.62, "Interval holds": 0.7},
    "canoe": {"Mask F1": 0.84, "Interval holds": 0.7},
    "sunlight": {"Mask F1": 0.6},
}


def cache_features(folder):
    """Keep the network's output for each picture, which is most of the time that parts take."""
    extract = learned.extract

    def cached(backbone, picture):
        path = folder / f"{xxhash.xxh3_128_hexdigest(backbone.encode() + picture.tobytes())}.npz"
        if not path.exists():
            np.savez(path, *extract(backbone, picture))
        return list(np.load(path).values())

    folder.mkdir(parents=True, exist_ok=True)
    learned.extract = cached


def judge(reference, frames):
    """None for a frame that cannot be aligned."""
    for frame in frames:
        try:
            yield reference.compare(frame)
        except srpm.AlignmentError:
            yield None


def mask_f1(results, masks, outline=lambda result: result.change_map > 0.5):
    pairs = [
        (result, mask) for result, mask in zip(results, masks, strict=True) if mask is not None
    ]
    return f1(sum(confusion(outline(each) if each else mask & False, mask) for each, mask in pairs))


def image_auc(results, defective):
    scores = np.array([result.score if result else np.inf for result in results])
    return auc(scores[~defective], scores[defective])


def peer_f1(create, dataset):
    """Defaults and a 5 × 5 median, shadows as background; the better of adapting and frozen."""
    results = []
    for rate in (-1, 0):
        subtractor = create()
        for frame in dataset.good:
            subtractor.apply(frame)
        found = [
            cv2.medianBlur(subtractor.apply(each, None, rate), 5) == 255 for each in dataset.tested
        ]
        results.append(f1(sum(map(confusion, found, dataset.masks))))
    return max(results)


def measure(arguments, name):
    cv2.setNumThreads(0)
    if arguments.cache:
        cache_features(arguments.cache)
    dataset = DATASETS[name](arguments.data)
    reference, bad = srpm.fit(dataset.good, arguments.seed), dataset.defective
    results = list(judge(reference, dataset.tested))
    verdicts = np.array([result.verdict if result else "unknown" for result in results])
    row = {"Defects that fail": np.mean(verdicts[bad] == "fail")}
    if not bad.all():
        row |= {
            "AUROC": image_auc(results, bad),
            "Good that do not pass": np.mean(verdicts[~bad] != "pass"),
        }
    failed = [
        (*result.interval, mask.mean())
        for result, mask, verdict in zip(results, dataset.masks, verdicts, strict=True)
        if verdict == "fail" and mask is not None and mask.any()
    ]
    if failed:
        low, high, truth = np.transpose(failed)
        row |= {
            "Mask F1": mask_f1(results, dataset.masks),
            "Interval holds": np.mean((low <= truth) & (truth <= high)),
            "High over low": np.median(high / low),
        }
    if arguments.peers and name.startswith(("canoe", "sunlight")):
        row |= {peer: peer_f1(create, dataset) for peer, create in PEERS.items()}
    if arguments.ablations and name in PARTS:
        blind = ablations.with_clusters_of_noise(reference)
        blind = replace(blind, good=replace(blind.good, margin=np.inf))  # No outline is needed.
        row["Noise"] = image_auc(list(judge(blind, dataset.tested)), bad)
    if arguments.ablations and name in WITH_MASKS:
        for threshold in ablations.THRESHOLDS:
            outline = partial(ablations.thresholded, threshold=threshold)
            row["threshold", threshold] = mask_f1(results, dataset.masks, outline)
        for share in ablations.SHARES:
            with ablations.share_for_sampler(share):
                row["share", share] = mask_f1(judge(reference, dataset.tested), dataset.masks)
    return row


def mean(rows, names, column):
    return np.mean([rows[name][column] for name in names])


def show(name, row, columns):
    cells = [f"{row[column]:.3f}" if column in row else "" for column in columns]
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def show_ablations(rows):
    if rows.keys() >= {*PARTS}:
        whole, without = (mean(rows, PARTS, column) for column in ("AUROC", "Noise"))
        print(f"\nMean AUROC of the part sets: {whole:.3f}; with clusters of noise {without:.3f}")
    if rows.keys() >= {*WITH_MASKS}:
        print(f"Mean mask F1 of the sets with masks: {mean(rows, WITH_MASKS, 'Mask F1'):.3f}")
        for kind, tried, words in (
            ("threshold", ablations.THRESHOLDS, "single threshold on the evidence"),
            ("share", ablations.SHARES, "share of each area's own peak"),
        ):
            found, best = max((mean(rows, WITH_MASKS, (kind, each)), each) for each in tried)
            print(f"  with the best {words} ({best}) for the sampler: {found:.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", nargs="+", choices=DATASETS, default=list(DATASETS))
    parser.add_argument(
        "--cache", type=Path, help="a folder for the network's output, 1 MB a frame"
    )
    parser.add_argument("--seed", type=int, default=0)
    for flag in ("--ablations", "--peers", "--check"):
        parser.add_argument(flag, action="store_true")
    arguments = parser.parse_args()
    names = list(FLOORS) if arguments.check else arguments.only
    columns, rows = [*COLUMNS, *(PEERS if arguments.peers else ())], {}
    print(f"| Data | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    with ProcessPoolExecutor() as pool:
        for name, row in zip(names, pool.map(partial(measure, arguments), names), strict=True):
            rows[name] = row
            show(name, row, columns)
    if rows.keys() >= {*PARTS}:
        show(
            "Mean of the seven part sets",
            {each: mean(rows, PARTS, each) for each in COLUMNS[:3]},
            columns,
        )
    if arguments.ablations:
        show_ablations(rows)
    if arguments.check:
        short = [
            f"{name}: {column} is under {floor}"
            for name, floors in FLOORS.items()
            for column, floor in floors.items()
            if not rows[name].get(column, 0) >= floor
        ]
        sys.exit("\n".join(short) or None)


if __name__ == "__main__":
    main()
