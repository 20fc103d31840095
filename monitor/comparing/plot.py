"""`--plot`: for each image, the reference, the frame, its change map and its changed share."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import FigureCanvasBase
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from monitor.analysis import Analysis
from monitor.cli.terminal import printable
from monitor.errors import UserError
from monitor.images import ReadSettings, display_limits, open_scene, preview
from monitor.images.overviews import overview
from monitor.images.pictures import LARGE
from monitor.images.writing import replacing
from monitor.pipeline import Baseline
from srpm import plots
from srpm.published.reference import PublishedReference

BOXES_SHOWN = 20


def check_plot_path(path: Path, inputs: list[Path]) -> None:
    """Before the work, so that none is wasted."""
    if path.suffix.lower()[1:] not in FigureCanvasBase.get_supported_filetypes():
        raise UserError(f"--plot {path}: the name must end in .png, .pdf, .svg or the like")
    if not path.parent.is_dir():
        raise UserError(f"--plot {path}: there is no folder {path.parent}")
    if path.resolve() in {each.resolve() for each in inputs}:
        raise UserError(f"--plot {path} would overwrite an input")


def plot_comparisons(
    path: Path, baseline: Baseline, shown: list[tuple[Path, Analysis]], reading: ReadSettings
) -> None:
    if not shown:
        raise UserError(f"--plot {path}: no image was scored, so there is nothing to draw")
    limits = display_limits(baseline.picture)
    reference = preview(baseline.picture, limits)
    height = 3.3 * np.clip(reference.shape[0] / reference.shape[1], 0.5, 1.3) + 0.6
    figure = Figure(figsize=(13.5, height * len(shown)), layout="constrained")
    for row, (name, analysis) in zip(
        figure.subplots(len(shown), 4, squeeze=False), shown, strict=True
    ):
        row[0].imshow(reference)
        row[0].set_title("Reference")
        if (
            isinstance(baseline.reference, PublishedReference)
            and baseline.reference.labels.ndim == 2
        ):
            plots.plot_clusters(row[0], baseline.reference)
        draw_frame(row[1], name, reading, limits)
        row[1].set_title(printable(name.name), parse_math=False)
        draw_boxes(row[1], analysis)
        _draw_change(row[2], analysis)
        _draw_share(row[3], analysis, isinstance(baseline.reference, PublishedReference))
        for axes in row[:3]:
            axes.set_axis_off()
    with replacing(path) as file:
        figure.savefig(file, format=path.suffix.lower()[1:], dpi=100)


def draw_frame(axes: Axes, path: Path, reading: ReadSettings, limits: tuple[float, float]) -> None:
    with open_scene(path, reading) as scene:
        picture = overview(scene)
    height, width = scene.shape[-3:-1]
    axes.imshow(preview(picture, limits), extent=(-0.5, width - 0.5, height - 0.5, -0.5))


def _draw_change(axes: Axes, analysis: Analysis) -> None:
    assert analysis.change_map is not None
    probability = analysis.change_map()
    step = -(-max(probability.shape) // LARGE)
    flat = np.fmax.reduce(probability.reshape(-1, *probability.shape[-2:])[:, ::step, ::step])
    axes.figure.colorbar(axes.imshow(flat, vmin=0, vmax=1, cmap="magma"), shrink=0.7)
    axes.set_title("Probability of change")


def draw_boxes(frame: Axes, analysis: Analysis) -> None:
    for region in analysis.changed_regions[:BOXES_SHOWN]:
        left, top, width, height = region.box
        frame.add_patch(
            Rectangle((left - 0.5, top - 0.5), width, height, fill=False, color="#ffb000")
        )


def _draw_share(axes: Axes, analysis: Analysis, as_posterior: bool) -> None:
    assert analysis.draws is not None
    if as_posterior:
        plots.plot_posterior(axes, analysis.draws)
    else:
        low, high = analysis.psi_low or 0.0, analysis.psi_high or 0.0
        axes.axvspan(low, high, alpha=0.2, label="interval")
        axes.plot(
            analysis.draws, 0 * analysis.draws, "|", color="black", markersize=12, label="draws"
        )
        axes.set(xlabel="ψ", xlim=(0, 1.2 * high or 1), yticks=[])
        axes.legend(frameon=False)
    axes.locator_params(axis="x", nbins=3)
    axes.set_title(f"{analysis.verdict}: ψ = {analysis.psi:.4f}, score {analysis.score:.2f}")
