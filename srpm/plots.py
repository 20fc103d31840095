"""The pictures of Guha and Qiu's paper. Each function draws on the Matplotlib axes it is given."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Float64
from srpm.niw import Niw
from srpm.published.comparison import PSI_STAR
from srpm.roc import roc_curve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A uniform ellipse ends at two standard deviations.
ELLIPSE_DEVIATIONS = 2.0


class Fitted(Protocol):
    """`PublishedReference` and `Clusters` are both of this kind."""

    @property
    def location(self) -> Niw: ...


def plot_clusters(axes: "Axes", fitted: Fitted, image: ArrayLike | None = None) -> None:
    """Knots, sized by their clusters, and bandwidth ellipses, over a grey or RGB `image` if given.

    The last two coordinates are drawn, as row and column, so a volume is seen along its depth.
    """
    from matplotlib.collections import EllipseCollection

    location = fitted.location
    if image is not None:
        axes.imshow(image, cmap="gray", interpolation="nearest")
    elif not axes.yaxis_inverted():
        axes.invert_yaxis()
    knots = location.mean[:, :-3:-1]
    variances, directions = np.linalg.eigh(location.covariance[:, :-3:-1, :-3:-1])
    widths, heights = 2 * ELLIPSE_DEVIATIONS * np.sqrt(variances.T)
    angles = np.degrees(np.arctan2(directions[:, 1, 0], directions[:, 0, 0]))
    ellipses = EllipseCollection(
        widths, heights, angles, units="xy", offsets=knots, offset_transform=axes.transData
    )
    # Small clusters gather stray pixels from far and wide, and would hide the rest.
    sizes = location.kappa / location.kappa.max(initial=1.0)
    ellipses.set(facecolor="none", edgecolor="tab:orange", linewidth=0.8, alpha=0.1 + 0.9 * sizes)
    axes.add_collection(ellipses)
    axes.scatter(knots[:, 0], knots[:, 1], s=2 + 24 * sizes, color="tab:red", linewidths=0)
    axes.set(title=f"{len(knots)} clusters: knots and bandwidths", aspect="equal")


def plot_posterior(axes: "Axes", draws: Float64) -> None:
    """The posterior of ψ, with its central 95% interval shaded."""
    low, high = np.quantile(draws, [0.025, 0.975])
    axes.axvspan(low, high, color="tab:blue", alpha=0.15, label="95% interval")
    span = max(np.ptp(draws), 1e-4) / 10
    limits = max(draws.min() - span, 0), min(draws.max() + span, 1)
    axes.hist(draws, bins=20, range=limits, density=True, color="tab:blue")
    axes.locator_params(axis="x", nbins=5)
    axes.set(title="Posterior of ψ", xlabel="ψ", ylabel="density")
    axes.legend(loc="upper right")


def plot_probability_above(axes: "Axes", draws: Float64, threshold: float = PSI_STAR) -> None:
    """P(ψ > ψ*) against ψ*, with the `threshold` in use marked."""
    ordered = np.sort(draws)
    end = min(max(1.25 * ordered[-1], 2 * threshold), 1.0)
    above = np.append(np.linspace(1, 0, len(ordered) + 1), 0.0)
    axes.step([0.0, *ordered, end], above, where="post")
    axes.axvline(threshold, color="grey", linestyle=":", label=f"ψ* = {threshold:g}")
    axes.set(title="Probability that the images differ", xlabel="ψ*", ylabel="P(ψ > ψ*)")
    axes.set(xlim=(0, end), ylim=(-0.03, 1.03))
    axes.legend(loc="best")


def plot_roc(axes: "Axes", methods: Mapping[str, tuple[ArrayLike, ArrayLike]]) -> None:
    """An ROC curve with its 95% band for each name's scores of (similar, different) pairs."""
    for name, scores in methods.items():
        roc = roc_curve(*scores)
        (line,) = axes.step(roc.false_positive_rate, roc.sensitivity, where="post", label=name)
        axes.fill_between(
            roc.false_positive_rate,
            roc.low,
            roc.high,
            step="post",
            color=line.get_color(),
            alpha=0.2,
        )
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    axes.set(xlabel="1 − specificity", ylabel="sensitivity", aspect="equal")
    axes.legend(loc="lower right")
