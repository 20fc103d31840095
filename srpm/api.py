"""`fit`: the one entry for cameras, parts, material, pairs, volumes and scenes."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal, cast

import numpy as np
from numpy.typing import ArrayLike

from srpm.arrays import Bools
from srpm.errors import BaselineError
from srpm.fitting import Fitting
from srpm.lazy import Mapped
from srpm.options import Options
from srpm.preprocess.planes import channels_last
from srpm.preprocess.preprocessor import ignored_sites
from srpm.reference import Reference
from srpm.scenes.fitting import Date, SceneFitting
from srpm.scenes.reference import SceneReference


def fit(
    images: ArrayLike | Sequence[ArrayLike],
    seed: int = 0,
    *,
    preset: Literal["camera", "satellite", "radar"] = "camera",
    channel_axis: int | None = -1,
    options: Options = Options(),  # noqa: B008
    ignore: Bools | None = None,
    acquired: Sequence[datetime] | None = None,
    threads: int = 1,
) -> Reference | SceneReference:
    """Learn the default model from one array or a sequence of them, in the order they were taken.

    A 2-D array is grey; otherwise `channel_axis` holds the channels, and None makes a grey volume.
    NaN marks an invalid pixel, and `ignore` is true for pixels that are never to be judged. The
    sequence is read several times, so it may load its frames on access. Scenes are on one grid, and
    their `acquired` times give the seasons.
    """
    many = isinstance(images, Sequence) and (not len(images) or np.ndim(images[0]) > 1)
    sequence = cast(Sequence[ArrayLike], images if many else [images])
    frames = Mapped(lambda image: channels_last(image, channel_axis), sequence)
    if preset == "camera":
        reference = Fitting(frames, seed, options, ignore, threads).reference
        return replace(reference, channel_axis=channel_axis)
    if preset not in ("satellite", "radar"):
        raise ValueError(f"preset is camera, satellite or radar, not {preset!r}")
    if not len(frames) or len(shape := frames[0].shape) != 3:
        raise BaselineError(f"the {preset} preset needs at least one map, and takes no volumes")
    if acquired is not None and len(acquired) != len(frames):
        raise BaselineError(f"there are {len(frames)} images and {len(acquired)} times")

    def date(index: int) -> Date:
        if (own := frames[index].shape) != shape:
            raise BaselineError(f"image {index} has shape {own} and the first {shape}")
        return Date.of(lambda: frames[index], None if acquired is None else acquired[index])

    dates = [date(index) for index in range(len(frames))]
    scenes = SceneFitting(dates, shape, preset == "radar", options, threads).reference
    ignored = ignored_sites(scenes.geometry, ignore)
    return replace(scenes, ignored=ignored, channel_axis=channel_axis)
