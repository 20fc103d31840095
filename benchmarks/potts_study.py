"""The simulation study of Guha and Qiu, and one that mean squared difference cannot solve.

python -m benchmarks.potts_study [--sets 500] [--study paper|subtle|authors] [--data DIR]
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

import srpm
from benchmarks.measures import auc
from srpm.plots import plot_roc
from srpm.potts import Potts
from srpm.published.comparison import PSI_STAR

PUBLISHED = "published psi"
# In the subtle study each image has its own noise, as a share of the signal's deviation, and the
# change is a disc of this share of the pixels, whose intensity moves by this much.
NOISE_RANGE = 0.1, 0.3
CHANGED_SHARE, CONTRAST = 0.01, 0.6


def paper_set(seed):
    return Potts().simulate(seed)[:3]


def subtle_set(seed):
    signal = Potts(r_squared=1.0).simulate(seed).reference
    random = np.random.default_rng([seed, 1])
    radius = np.sqrt(CHANGED_SHARE * signal.size / np.pi)
    centre = random.uniform(radius, len(signal) - radius, (2, 1, 1))
    disc = np.hypot(*(np.indices(signal.shape) - centre)) < radius
    changed = signal + disc * random.choice([-CONTRAST, CONTRAST])
    return [
        image + random.uniform(*NOISE_RANGE) * random.standard_normal(image.shape)
        for image in (signal, signal, changed)
    ]


def score_set(make, seed, with_default):
    """Each method's scores of the similar and the different image."""
    reference, *others = make(seed)
    published = srpm.fit_published(reference, seed=seed)
    results = [published.compare(image, seed=seed) for image in others]
    scores = {
        PUBLISHED: [result.psi for result in results],
        "published psi_new": [result.psi_new for result in results],
        "mean squared difference": [np.mean((image - reference) ** 2) for image in others],
    }
    if with_default:
        default = srpm.fit(reference, seed=seed)
        defaults = [default.compare(image, seed=seed) for image in others]
        scores["default psi"] = [result.psi for result in defaults]
        scores["default score"] = [result.score for result in defaults]
    notes = [(result.different, result.poor) for result in results]
    return scores, notes, len(published)


def auc_interval(similar, different):
    """A 95% bootstrap interval that keeps each set's two scores together."""
    picks = np.random.default_rng(0).integers(len(similar), size=(1000, len(similar)))
    return np.quantile([auc(similar[pick], different[pick]) for pick in picks], [0.025, 0.975])


def best_threshold(similar, different):
    """The threshold nearest the ROC's corner, midway between two scores."""
    values = np.unique([similar, different])[:, None]
    distance = np.hypot((similar > values).mean(axis=1), (different <= values).mean(axis=1))
    best = np.argmin(distance)
    return values[best : best + 2].mean()


def print_calls(title, called_different):
    """The paper's Table 1, from (sets, 2) calls of the similar and the different pairs."""
    print(f"\n{title}\n{'truth':>26} similar      different")
    for name, calls in (("similar", ~called_different), ("different", called_different)):
        shares = calls.mean(axis=0)
        errors = np.sqrt(shares * (1 - shares) / len(calls))
        cells = (f"{share:6.1%} ({error:.1%})" for share, error in zip(shares, errors, strict=True))
        print(f"  called {name:<15}", *cells, sep="  ")


def report(name, outcomes, plot_folder):
    scores, notes, clusters = zip(*outcomes, strict=True)
    methods = {method: np.array([each[method] for each in scores]).T for method in scores[0]}
    print(f"\n== {name}: {len(scores)} sets, {np.mean(clusters):.0f} clusters on average")
    print(f"{'score':<26}  AUC    95% interval    mean similar  mean different")
    for method, (similar, different) in methods.items():
        low, high = auc_interval(similar, different)
        print(
            f"{method:<26}{auc(similar, different):6.3f}  {low:.3f} to {high:.3f}"
            f"{similar.mean():14.4f}{different.mean():16.4f}"
        )
    called, poor = np.moveaxis(notes, 2, 0)
    best = best_threshold(*methods[PUBLISHED])
    print_calls(f"Published calls at the default threshold, {PSI_STAR}", called)
    print_calls(f"Published calls at the best threshold, {best:.3f}", best < methods[PUBLISHED].T)
    print(
        "\nChains flagged poor: {:.0%} of similar, {:.0%} of different".format(*poor.mean(axis=0))
    )
    if plot_folder:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(5.5, 5.5), layout="constrained")
        plot_roc(figure.subplots(), methods)
        figure.savefig(plot_folder / f"roc-{name}.png")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sets", type=int, default=500)
    parser.add_argument("--study", choices=["paper", "subtle", "authors"], action="append")
    parser.add_argument("--data", type=Path, help="holds potts/authors_pairs.npz")
    parser.add_argument("--plots", type=Path, help="a folder for the ROC curves")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    studies = {"paper": (paper_set, options.sets), "subtle": (subtle_set, options.sets)}
    if options.data:
        stored = np.load(options.data / "potts" / "authors_pairs.npz")
        sets = np.stack([stored[name] for name in ("reference", "similar", "different")], axis=1)
        studies["authors"] = sets.__getitem__, len(sets)
    for name in options.study or studies:
        if name not in studies:
            parser.error("the authors' sets need --data")
        make, count = studies[name]
        start = time.perf_counter()
        with ThreadPoolExecutor(options.threads) as pool:
            jobs = [pool.submit(score_set, make, seed, name == "subtle") for seed in range(count)]
        report(name, [job.result() for job in jobs], options.plots)
        print(f"Took {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main()
