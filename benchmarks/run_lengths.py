"""In-control run lengths and detection delays of the control charts, beside MOG2.

python -m benchmarks.run_lengths [arithmetic] [quiet] [faint] [real] [lines] [--data DIR]

MOG2 is frozen after the baseline, like the monitor's reference. Its foreground share gets a
Shewhart limit from the very frames that it is then judged on, which favours it.
"""

import argparse
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import cv2
import numpy as np

from benchmarks.datasets import DATASETS, PARTS
from monitor import charts, pipeline
from monitor.charts.arithmetic import cusum, ewma
from monitor.images import Image, list_frames, read_image
from monitor.settings import AnalysisSettings
from monitor.simulate import Conditions, Defect, LineCamera

BASELINE_FRAMES = 200
DEFAULT_BUDGET = charts.ChartSettings().budget("camera")
NOISES = {
    "independent": {},
    "heavy tails": {"heavy_tails": True},
    "correlation 0.8": {"correlation": 0.8},
    "flicker 5%": {"flicker": 0.05},
    "all three": {"heavy_tails": True, "correlation": 0.8, "flicker": 0.05},
}
SHUFFLES = 3
TRIALS = 10  # Planted changes of each kind, for each baseline.
LEAD_IN, DEADLINE = 10, 10  # Good frames before a lasting shift, and frames to find it in.


@dataclass
class Record:
    """What the monitor observed in some frames, and MOG2's foreground share of each."""

    observations: list
    foreground: np.ndarray


class Rivals:
    """The monitor and MOG2, taught on the same frames."""

    def __init__(self, frames):
        self.baseline = pipeline.learn(frames, AnalysisSettings())
        self.peer = cv2.createBackgroundSubtractorMOG2(detectShadows=False)
        for frame in frames:
            self.peer.apply(frame.values)

    def watch(self, frames):
        observations, foreground = [], []
        for frame in frames:
            observations.append(pipeline.analyse(self.baseline, frame).observation)
            foreground.append(self.peer.apply(frame.values, learningRate=0).mean() / 255)
        return Record(observations, np.array(foreground))


def limits_for(phase_one, budget=None):
    settings = charts.ChartSettings(frames_per_false_alarm=budget)
    return charts.set_limits(phase_one, settings, "camera")


def chart(limits, record, first_id=0):
    """The episodes that a record raises, and how many of its frames are in alarm."""
    state, raised, in_alarm = charts.start(limits), [], 0
    for frame_id, observation in enumerate(record.observations, first_id):
        step = charts.advance(state, limits, observation, frame_id)
        state, raised, in_alarm = step.state, raised + step.raised, in_alarm + step.alarm
    return raised, in_alarm


def alerting(limits, record):
    """Whether each frame would raise an alert on its own."""
    return np.array([each.whole.score > limits.by_chart["score"] for each in record.observations])


def peer_limit(good, budget):
    return np.quantile(good.foreground, 1 - 1 / budget, method="higher")


def square(random, size, side, contrast):
    top, left = random.integers(0, size - side, 2)
    return Defect(top, left, side, side, contrast * random.choice([-1, 1]))


def row(*cells):
    print("|", " | ".join(str(cell) for cell in cells), "|", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def arithmetic(_):
    """Run lengths of the charts' own update steps on normal data."""

    def one_sided(sums, value):
        return cusum(sums[0], value, 0.5), 0.0

    def two_sided(sums, value):
        return cusum(sums[0], value, 0.5), cusum(sums[1], -value, 0.5)

    def average(sides, value):
        return ewma(sides[0], value, 0.5), ewma(sides[1], -value, 0.5)

    average_limit = 3.071 * (0.5 / (2 - 0.5)) ** 0.5
    heading("Chart", "Shift", "Published", "Measured")
    for name, step, limit, shift, published in (
        ("One-sided CUSUM, k = 0.5, h = 3", one_sided, 3, 0, 117.6),
        ("Two-sided CUSUM, k = 0.5, h = 4", two_sided, 4, 0, 168),
        ("Two-sided CUSUM, k = 0.5, h = 4", two_sided, 4, 1, 8.38),
        ("EWMA, λ = 0.5, L = 3.071", average, average_limit, 0, 500),
        ("EWMA, λ = 0.5, L = 3.071", average, average_limit, 1, 17.5),
    ):
        sides, alarms = (0.0, 0.0), [0]
        values = np.random.default_rng(0).normal(shift, 1, int(20_000 * published))
        for frame, value in enumerate(values, 1):
            sides = step(sides, value)
            if max(sides) > limit:
                sides = 0.0, 0.0
                alarms.append(frame)
        lengths = np.diff(alarms)
        error = lengths.std() / len(lengths) ** 0.5
        row(name, f"{shift}σ", published, f"{lengths.mean():.2f} ± {error:.2f}")


def quiet_run(noise, seed, size, frames):
    """One baseline's Phase I, its good frames, and frames with a 12 × 12 defect of 2 deviations."""
    camera = LineCamera(Conditions(size, size, **NOISES[noise]), seed)
    rivals, random = Rivals(camera.frames(BASELINE_FRAMES)), np.random.default_rng(seed)
    good = rivals.watch(camera.shoot() for _ in range(frames))
    bad = rivals.watch(camera.shoot(square(random, size, 12, 2)) for _ in range(TRIALS))
    return rivals.baseline.phase_one, good, bad


def quiet_row(noise, runs, budget):
    alerts, by_chart, in_alarm, caught, peer_caught = [], Counter(), 0, [], []
    for phase_one, good, bad in runs:
        limits = limits_for(phase_one, budget)
        raised, alarmed = chart(limits, good)
        alerts.append(len(raised))
        by_chart.update(episode.chart for episode in raised)
        in_alarm += alarmed
        caught.append(alerting(limits, bad))
        peer_caught.append(bad.foreground > peer_limit(good, budget))
    frames = sum(len(good.observations) for _, good, _ in runs)
    row(
        noise,
        f"{budget:,}",
        f"{frames / sum(alerts):,.0f}" if any(alerts) else f"none in {frames:,}",
        f"{min(alerts)}, {np.median(alerts):g}, {max(alerts)}",
        ", ".join(f"{name} {count}" for name, count in by_chart.most_common()),
        f"{in_alarm / frames:.2%}",
        f"{np.mean(caught):.0%}",
        f"{np.mean(peer_caught):.0%}",
    )


def quiet(options):
    heading(
        *("Noise", "Budget", "Frames per false alert", "Alerts a baseline: least, median, most"),
        *("By chart", "Frames in alarm", "Defects caught", "By MOG2"),
    )
    for noise in NOISES:
        seeds = range(options.seed, options.seed + options.baselines)
        runs = [quiet_run(noise, seed, options.size, options.frames) for seed in seeds]
        for budget in (500, DEFAULT_BUDGET) if noise == "independent" else (500,):
            quiet_row(noise, runs, budget)


def faint_run(seed):
    """One baseline's Phase I, good frames, single bad frames and lasting shifts, by contrast."""
    camera, random = LineCamera(seed=seed), np.random.default_rng(seed)
    rivals, size = Rivals(camera.frames(BASELINE_FRAMES)), camera.conditions.height
    good = rivals.watch(camera.frames(200))
    single = {
        contrast: rivals.watch(
            camera.shoot(square(random, size, 12, contrast)) for _ in range(TRIALS)
        )
        for contrast in (1.5, 1.2, 0.9)
    }
    lasting = {
        contrast: [
            rivals.watch(
                camera.frames(LEAD_IN) + camera.frames(DEADLINE, square(random, size, 57, contrast))
            )
            for _ in range(TRIALS)
        ]
        for contrast in (0.2, 0.09)
    }
    return rivals.baseline.phase_one, good, single, lasting


def faint_rows(runs):
    heading("Change", "Caught", "Median delay", "And dated within 3", "In interval", "By MOG2")
    runs = [(limits_for(one), peer_limit(good, DEFAULT_BUDGET), *bad) for one, good, *bad in runs]
    for contrast in runs[0][2]:
        caught = np.mean([alerting(limits, bad[contrast]) for limits, _, bad, _ in runs])
        peer = np.mean([bad[contrast].foreground > limit for _, limit, bad, _ in runs])
        row(f"12 × 12, {contrast}σ, one frame", f"{caught:.0%}", 0, "", "", f"{peer:.0%}")
    for contrast in runs[0][3]:
        trials = [(limits, limit, each) for limits, limit, _, bad in runs for each in bad[contrast]]
        raised = [chart(limits, record, -LEAD_IN)[0] for limits, _, record in trials]
        found = [episodes[0] for episodes in raised if episodes and episodes[0].frame >= 0]
        covered = [each.change_point_low <= 0 <= each.change_point_high for each in found]
        peer = [record.foreground[LEAD_IN:].max() > limit for _, limit, record in trials]
        row(
            f"57 × 57, {contrast}σ, {DEADLINE} frames",
            f"{len(found) / len(trials):.0%}",
            f"{np.median([each.frame for each in found]):g}",
            f"{sum(abs(each.change_point) <= 3 for each in found) / len(trials):.0%}",
            f"{np.mean(covered):.0%}",
            f"{np.mean(peer):.0%}",
        )


def faint(options):
    faint_rows([faint_run(options.seed + run) for run in range(max(options.baselines // 2, 1))])


def real_run(baseline_paths, *watched_paths):
    rivals = Rivals([read_image(path) for path in baseline_paths])
    return rivals.baseline.phase_one, *(
        rivals.watch(map(read_image, paths)) for paths in watched_paths
    )


def real(options):
    if options.data is None:
        print("\nGive --data DIR for the canoe and bottle figures.")
        return
    frames = list_frames(options.data / "sequences/canoe/frames")
    heading("Canoe's baseline", "Quiet frames that fail", "Alerts up to frame 880", "MOG2")
    for first, length in [
        *product(range(0, 600, 100), [BASELINE_FRAMES]),
        (0, 60),
        (300, 60),
        (600, 60),
    ]:
        last = first + length
        phase_one, record = real_run(frames[first:last], frames[last:880])
        raised = [
            f"{each.frame} by {each.chart}"
            for each in chart(limits_for(phase_one), record, last + 1)[0]
        ]
        calm, crossing = np.split(record.foreground, [839 - last])
        failing = np.mean([each.whole.psi > 0 for each in record.observations[: len(calm)]])
        peer = 840 + np.argmax(crossing > calm.max())
        row(f"{first + 1} to {last}", f"{failing:.1%}", ", ".join(raised), peer)

    bottles = options.data / "parts/bottle"
    learned, good = list_frames(bottles / "train/good"), list_frames(bottles / "test/good")
    bad = [path for path in list_frames(bottles / "test") if path not in good]
    phase_one, good, bad = real_run(learned[:150], learned[150:] + good, bad)
    limits = limits_for(phase_one)
    heading("Bottles", "Over the limit for an alert", "By MOG2, limit at its highest on good ones")
    for name, record in (("good", good), ("defective", bad)):
        found, peer = alerting(limits, record), record.foreground > good.foreground.max()
        row(name, f"{found.sum()} of {len(found)}", peer.sum())


def line_run(data, name):
    """For each shuffle: the false alerts on good parts, and which bad part raises the first."""
    dataset, found = DATASETS[name](data), []
    bad, good = (
        [
            Image(part)
            for part, is_bad in zip(dataset.tested, dataset.defective, strict=True)
            if is_bad == wanted
        ]
        for wanted in (True, False)
    )
    for seed in range(SHUFFLES):
        random = np.random.default_rng(seed)
        learned, *groups = (
            [group[index] for index in random.permutation(len(group))]
            for group in ([Image(part) for part in dataset.good], good, bad)
        )
        baseline = pipeline.learn(learned, AnalysisSettings())
        seen = [pipeline.analyse(baseline, part).observation for part in groups[0] + groups[1][:20]]
        raised = [
            each.frame
            for each in chart(limits_for(baseline.phase_one), Record(seen, None), 1 - len(good))[0]
        ]
        found.append(
            (sum(at < 1 for at in raised), min((at for at in raised if at > 0), default="none"))
        )
    return found


def lines(options):
    """Each part set's baseline, then its good test parts, then 20 defective ones."""
    heading("Parts", "False alerts", "First alert at defective part")
    with ProcessPoolExecutor() as pool:
        names = (*PARTS, "bottle") if options.data else ()
        for name, found in zip(
            names, pool.map(partial(line_run, options.data), names), strict=True
        ):
            row(name, *(", ".join(map(str, each)) for each in zip(*found, strict=True)))


def main():
    parts = {part.__name__: part for part in (arithmetic, quiet, faint, real, lines)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    parser.add_argument("--data", type=Path, help="holds sequences/canoe and the parts")
    parser.add_argument("--baselines", type=int, default=20)
    parser.add_argument("--frames", type=int, default=5000, help="watched after each baseline")
    parser.add_argument("--size", type=int, default=96, help="of the frames in `quiet`")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    cv2.setNumThreads(0)
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
