"""The camera preset: still scenes, parts, moving material, pairs and volumes."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline
from monitor.images import Image
from monitor.judging.bit_depth import changed_depth
from monitor.judging.line_scan import can_stretch, in_own_pixels, stretched
from monitor.judging.pixels import pixels_of
from monitor.judging.summary import summarise, unknown
from monitor.judging.vitals import measure_vitals
from monitor.observation import Observation, PhaseOne, Reading, Vitals
from monitor.settings import AnalysisSettings
from srpm.arrays import Array, Bools, Float32
from srpm.errors import AlignmentError
from srpm.fitting import Fitting, HeldOut
from srpm.lazy import Mapped, map_in_order
from srpm.options import Options
from srpm.reference import Reference

FIT_SHARE = 0.95  # Of the time that learning takes. Phase I has the rest.


def learn_camera(
    frames: Sequence[Image],
    settings: AnalysisSettings,
    options: Options,
    ignore: Bools | None,
    threads: int = 1,
    progress: Callable[[float], None] = lambda share: None,
) -> Baseline:
    first = frames[0].values
    pixels = Mapped(lambda image: pixels_of(image, first.shape), frames)
    fitting = Fitting(
        pixels, settings.seed, options, ignore, threads, lambda share: progress(FIT_SHARE * share)
    )
    held_out, reference = fitting.held_out, fitting.reference

    def observe(held: HeldOut) -> Observation:
        progress(FIT_SHARE + (1 - FIT_SHARE) * held.index / len(frames))
        values = pixels[held.index]
        vitals = _vitals(reference, values, reference.steps.geometry.to_sites(values))
        return Observation(Reading(0.0, held.score), vitals, places=held.places, light=held.light)

    observations = list(map_in_order(observe, held_out, threads))
    phase_one = PhaseOne(observations, [each.fold for each in held_out], reference.good.margin)
    # The median of parts that do not line up looks like none of them.
    shown, planes = frames[0], fitting.typical
    if not reference.steps.fixed:
        shown = frames[held_out[len(held_out) // 2].index]
        sites = reference.steps.geometry.to_sites(pixels_of(shown, first.shape))
        planes = replace(reference.steps, ignored=None, normalises=False).prepare(sites).planes
    picture = _as_picture(planes, shown, reference)
    return Baseline(settings, reference, picture, phase_one, fitting.left_out)


def _as_picture(planes: Float32, like: Image, reference: Reference) -> Image:
    """Planes on the reference's grid, where masks and regions lie. `like` fills their gaps."""
    steps, values = reference.steps, like.values
    if not (steps.fixed or steps.registration):
        return like
    pixels = np.stack([steps.geometry.to_pixels(each) for each in planes], -1)
    if pixels.shape != values.shape:  # Demosaiced.
        return like
    filler = values if steps.fixed else np.median(values, axis=(0, 1))
    shown = np.where(np.isnan(pixels), filler, pixels.clip(values.min(), values.max()))
    return replace(like, values=shown.astype(values.dtype))


def judge_frame(reference: Reference, image: Image, settings: AnalysisSettings) -> Analysis:
    if can_stretch(own := image.values.shape, reference.shape):
        analysis = judge_frame(reference, stretched(image, reference.shape), settings)
        return in_own_pixels(analysis, own, reference.shape)
    pixels = pixels_of(image, reference.shape)
    planes = reference.steps.geometry.to_sites(pixels)
    if reason := changed_depth(reference.steps, image.values, planes):
        # Without vitals, since in other units they would pass for black or saturated.
        return unknown(reason, Observation(None, fault="bit_depth"), valid_share=1.0)
    vitals = _vitals(reference, pixels, planes)
    try:
        result = reference.compare_sites(planes, settings.criteria())
    except AlignmentError:
        reason = "camera moved or covered: the frame cannot be aligned with the reference"
        return unknown(reason, Observation(None, vitals, fault="camera_moved"), valid_share=1.0)
    return summarise(result, settings, vitals)


def _vitals(reference: Reference, pixels: Array, planes: Float32) -> Vitals:
    return measure_vitals(pixels, planes, reference.steps.ceiling_of(planes))
