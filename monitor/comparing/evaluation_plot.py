"""`evaluate --plot`: the scores, the trade-off, and the worst mistakes."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from monitor.cli.terminal import printable
from monitor.comparing.evaluation import MOST_MISTAKES, Evaluation
from monitor.comparing.plot import draw_boxes, draw_frame
from monitor.images import ReadSettings, display_limits, read_image
from monitor.images.writing import replacing
from monitor.pipeline import Baseline, analyse


def plot_evaluation(
    path: Path, found: Evaluation, baseline: Baseline, reading: ReadSettings
) -> None:
    mistakes = {"Missed": found.missed, "Wrongly failed": found.wrongly_failed}
    mistakes = {title: parts[:MOST_MISTAKES] for title, parts in mistakes.items() if parts}
    figure = Figure(figsize=(13.5, 4 + 2.8 * len(mistakes)), layout="constrained")
    top, *rows = figure.subfigures(
        1 + len(mistakes), squeeze=False, height_ratios=[4] + [2.8] * len(mistakes)
    )[:, 0]
    scores, trade_off = top.subplots(1, 2, width_ratios=(3, 2))
    _draw_scores(scores, found)
    _draw_trade_off(trade_off, found)
    for row, (title, parts) in zip(rows, mistakes.items(), strict=True):
        row.suptitle(f"{title} at the present limit, the worst first")
        for index, axes in enumerate(row.subplots(1, MOST_MISTAKES)):
            axes.set_axis_off()
            if index < len(parts):
                part = parts[index]
                draw_frame(axes, part.path, reading, display_limits(baseline.picture))
                draw_boxes(axes, analyse(baseline, read_image(part.path, reading)))
                axes.set_title(
                    f"{printable(part.path.name)[-24:]}: {part.score:.2f}", size=9, parse_math=False
                )
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=100)


def _draw_scores(axes: Axes, found: Evaluation) -> None:
    random = np.random.default_rng(0)
    for level, (scores, colour) in enumerate(
        zip(found.scores, ("tab:blue", "tab:red"), strict=True)
    ):
        axes.scatter(scores, level + random.uniform(-0.3, 0.3, len(scores)), 14, colour, alpha=0.7)
    axes.axvline(found.limit, color="black", label=f"present limit, {found.limit:.2f}")
    if best := found.recommended:
        axes.axvline(
            best.limit, color="tab:green", linestyle="--", label=f"to choose, {best.limit}"
        )
    if max(found.scores[1], default=0) > 5 * found.limit:
        axes.set_xscale("log")
    axes.set(
        title="Each part's score", yticks=[0, 1], yticklabels=["good", "bad"], ylim=(-0.6, 1.9)
    )
    axes.legend(loc="upper right", ncols=2)


def _draw_trade_off(axes: Axes, found: Evaluation) -> None:
    good, bad = found.scores

    def shares(limits: list[float]) -> list[np.ndarray]:
        return [
            100 * (len(each) - np.searchsorted(each, limits, "right")) / max(len(each), 1)
            for each in (good, bad)
        ]

    axes.plot(*shares(sorted([-np.inf, *good, *bad])))
    axes.plot(*shares([found.limit]), "ko", label="present limit")
    if best := found.recommended:
        axes.plot(*shares([best.limit]), "X", color="tab:green", label="to choose")
    axes.set(title="The trade-off", xlabel="Good parts that fail, %", ylabel="Bad parts caught, %")
    axes.legend(loc="lower right")
