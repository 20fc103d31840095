"""How large a stream's frames may be, by its preset, its baseline and the memory there is."""

import math

from monitor.config import StreamConfig
from monitor.images.limits import MAX_FILE_BYTES, MAX_SCENE_PIXELS, Allowance
from monitor.images.memory import usable_memory
from monitor.pipeline import Baseline

FILE_SHARE = 1 / 3  # Of the usable memory, since a frame's files are held beside its pixels.
# After a changeover, frames of another size are still read, so that they can be learned from.
TIMES_THE_BASELINE, FEWEST_PIXELS = 4, 4096**2
# A camera's frame is judged whole. Three channels of float32, and a few working copies of them.
MEMORY_A_PIXEL = 48
# In a file: float64, or a number written as text. Alpha may come on top of the channels.
BYTES_A_VALUE = 8


def allowance_for(config: StreamConfig, baseline: Baseline | None) -> Allowance:
    """Scenes come on other grids and in other sizes than their reference, so it says nothing."""
    if config.from_orbit:  # They stay on disk, and are read in windows.
        return Allowance(MAX_SCENE_PIXELS, MAX_FILE_BYTES)
    file_bytes = min(MAX_FILE_BYTES, int(FILE_SHARE * usable_memory()))
    affordable = usable_memory() // MEMORY_A_PIXEL
    if baseline is None:
        return Allowance(affordable, file_bytes)
    *size, channels = baseline.picture.values.shape
    own = math.prod(size)
    pixels = max(min(max(TIMES_THE_BASELINE * own, FEWEST_PIXELS), affordable), 2 * own)
    if not config.bands:  # Else the files may hold any number of others.
        file_bytes = min(file_bytes, pixels * (max(channels, 3) + 1) * BYTES_A_VALUE)
    return Allowance(pixels, file_bytes)
