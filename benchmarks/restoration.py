"""How much `restore` gains on a noisy bottle, and how an exact draw's time grows with size.

python -m benchmarks.restoration --data DIR [--timings]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import PIL.Image
from scipy.ndimage import gaussian_filter

import srpm

NOISE = 0.1
IMAGES = 10


def noisy_bottle(path, side, seed):
    clean = np.asarray(PIL.Image.open(path).convert("L").resize((side, side))) / 255
    return clean, np.random.default_rng(seed).normal(clean, NOISE).clip(0, 1)


def gains(clean, noisy, restored):
    """Gain in PSNR overall, and where the clean image is below 0.99."""
    before, after = (noisy - clean) ** 2, (restored - clean) ** 2
    return [10 * np.log10(before[part].mean() / after[part].mean()) for part in (..., clean < 0.99)]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--timings", action="store_true")
    options = parser.parse_args()
    paths = sorted((options.data / "parts/bottle/train/good").iterdir())[:IMAGES]
    found = {"posterior mean": [], "Gaussian blur, 1 pixel": []}
    for seed, path in enumerate(paths):
        clean, noisy = noisy_bottle(path, 256, seed)
        result = srpm.restore(noisy, seed=seed)
        for rows, restored in zip(
            found.values(), (result.mean, gaussian_filter(noisy, 1)), strict=True
        ):
            rows.append(gains(clean, noisy, restored))
    settings = {"beta": result.beta[0], "kappa": result.kappa[0]}
    print("Picked for the last image: beta {beta:.1f}, kappa {kappa:.4f}".format(**settings))
    print(f"{'PSNR gain in dB, mean (least)':<32}overall      below 0.99")
    for name, rows in found.items():
        cells = (f"{column.mean():.2f} ({column.min():.2f})" for column in np.transpose(rows))
        print(f"{name:<30}", *cells, sep="  ")
    if options.timings:
        print("\nside  seconds a draw  ns / (n ln n)")
        for side in (64, 128, 256, 512, 1024):
            _, noisy = noisy_bottle(paths[0], side, 0)
            start = time.perf_counter()
            srpm.sample_autonormal(noisy, draws=3, **settings)
            seconds = (time.perf_counter() - start) / 3
            print(
                f"{side:4}{seconds:16.3f}{1e9 * seconds / (noisy.size * np.log(noisy.size)):15.0f}"
            )


if __name__ == "__main__":
    main()
