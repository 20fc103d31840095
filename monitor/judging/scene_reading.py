"""Reading a scene on the reference's grid, whether it is in memory or still on disk."""

from monitor.errors import FrameRejectedError
from monitor.images import Grid, Image
from monitor.images.overviews import Pixels, reader_of, shape_of
from monitor.images.warp import warped
from monitor.judging.pixels import describe_shape, pixels_of
from srpm.arrays import Window
from srpm.lazy import map_in_order
from srpm.scenes.acquisition import Acquisition, Reader
from srpm.scenes.reference import MOST_THREADS, SceneReference
from srpm.scratch import Scratch
from srpm.tiling import tiles


def on_reference(pixels: Pixels, expected: tuple[int, ...], grid: Grid | None) -> Reader:
    shape, read = shape_of(pixels), reader_of(pixels)
    if grid and len(shape) == 3 and shape[-1] == expected[-1]:
        read = warped(read, pixels.grid, shape[:-1], grid)
    elif shape != expected:
        reason = f"it is {describe_shape(shape)}; the reference is {describe_shape(expected)}"
        if shape[-1] == 1 < expected[-1]:
            reason += ". If it is a scene's cloud mask, name such files with cloud_mask"
        raise FrameRejectedError(reason, "wrong_shape")
    return lambda window: pixels_of(read(window))


def acquisition_of(
    pixels: Pixels, reference: SceneReference, grid: Grid | None, threads: int = 1
) -> Acquisition:
    read = on_reference(pixels, reference.shape, grid)
    if len(reference.windows) > 1 and not isinstance(pixels, Image):
        read = _decoded_once(read, reference.shape, threads)
    return reference.acquisition(read, pixels.acquired, pixels.calibrated, threads)


def _decoded_once(read: Reader, shape: tuple[int, ...], threads: int) -> Reader:
    """The sample and the halos would otherwise have each block of a file decoded ten times."""
    scratch = Scratch(shape[1], shape[2], "f4")

    def decode(window: Window) -> None:
        scratch[window] = read(window)

    for _ in map_in_order(decode, tiles(*shape[:2]), min(threads, MOST_THREADS)):
        pass
    return scratch.__getitem__
