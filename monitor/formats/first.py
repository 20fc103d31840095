"""Format 1, of release 0.1.0, converted from what it stores.

One-image references and the published preset lose nothing. A reference of scenes is fitted to
its stored seasons. A camera's model is learned from frames drawn from the stored one; see
`monitor.formats.redrawing`.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from monitor.baseline import Baseline
from monitor.charts import phase_one_from_bytes
from monitor.formats.redrawing import Entries, about_picture, from_gaussians, heavy_tails
from monitor.images import Grid, Image
from monitor.judging.cameras import learn_camera
from monitor.observation import PhaseOne
from monitor.settings import AnalysisSettings
from srpm.arrays import Array
from srpm.lazy import Mapped, spread
from srpm.options import Options
from srpm.preprocess.geometry import Geometry
from srpm.published.reference import PublishedReference
from srpm.reference import Reference
from srpm.scenes.fitting import Date, SceneFitting
from srpm.scenes.history import YEAR
from srpm.scenes.reference import SceneReference

# One picture and its median frame say little of how parts vary.
LEARNED_MARGIN = 1.5
YEAR_START = datetime(1970, 1, 1, tzinfo=UTC)


def convert(arrays: Mapping[str, Array]) -> Baseline:
    settings = AnalysisSettings.model_validate_json(arrays["settings"].item())
    shown, scorer = Entries(arrays, ".picture"), Entries(arrays, ".scorer")
    nodata, white = shown.value("nodata"), shown.value("stored_white")
    picture = Image(shown["values"], shown.get("valid"), _grid(shown), None, nodata, white)
    phase_one = phase_one_from_bytes(arrays["phase_one"].tobytes())
    left_out = dict(json.loads(arrays["left_out"].item()))
    if scorer.kind == "PublishedScorer":
        reference = PublishedReference.from_arrays(scorer.under("reference").all())
        return Baseline(settings, reference, picture, phase_one, left_out)
    if scorer.kind == "GroundScorer":
        grid = _grid(scorer.under("layout"))
        return Baseline(settings, _scenes(scorer), picture, phase_one, left_out, grid)
    camera = _camera(scorer, settings, picture, phase_one)
    return replace(camera, picture=picture, left_out=left_out)


def _grid(owner: Entries) -> Grid | None:
    if not (stored := owner.under("grid")).kind:
        return None
    crs, transform, height, width = map(stored.value, ("crs", "transform", "height", "width"))
    return Grid(crs, tuple(transform), height, width)


def _geometry(owner: Entries) -> Geometry:
    return Geometry(tuple(owner.value("geometry.shape")), owner.value("geometry.binning"))


def _scenes(scorer: Entries) -> SceneReference:
    """It stored the ground for the whole year, and then for each of twelve seasons or for none."""
    geometry, planes = _geometry(scorer.under("layout")), scorer["expected.planes"]
    seasons = planes[1:] if len(planes) > 1 else planes
    dates = [
        Date.of(
            partial(np.moveaxis, each[:, 0], 0, -1),
            YEAR_START + timedelta(YEAR * at / len(seasons)),
        )
        for at, each in enumerate(seasons)
    ]
    shape = *geometry.grid[1:], planes.shape[1]
    fitted = SceneFitting(dates, shape, False, Options(), are_composites=True).reference
    return replace(
        fitted,
        geometry=geometry,
        radar=scorer.value("layout.radar"),
        prior=replace(fitted.prior, floor=scorer["floor"]),
        history=replace(fitted.history, levelled=len(seasons) > 1),
        ignored=scorer.get("ignored"),
    )


def _camera(
    scorer: Entries, settings: AnalysisSettings, picture: Image, phase_one: PhaseOne
) -> Baseline:
    is_learned = scorer.kind == "LearnedScorer"
    steps = scorer.under("preparer" if is_learned else "reference.preparer")
    geometry, evidence = _geometry(steps), scorer.under("reference.evidence")
    if is_learned:
        sites = about_picture(scorer["embedding.filler"], picture, geometry)
        margin = LEARNED_MARGIN
    elif evidence.kind == "PairEvidence":
        sites, margin = [evidence["template"]], 1.0
    else:
        view = evidence.under("views.0")
        sites = from_gaussians(view, geometry.grid, steps.value("mount") == "shaky")
        margin = heavy_tails(view)
    ignored = steps.get("ignored")
    if ignored is not None:
        ignored = geometry.to_pixels(ignored.reshape(geometry.grid).astype(np.float32)) > 0.75

    def frame(index: int) -> Image:
        """Each site's value over its bin, in the type of the stream's files."""
        planes = sites[index].repeat(geometry.binning, 2).repeat(geometry.binning, 3)
        values = np.moveaxis(planes[..., : geometry.shape[-2], : geometry.shape[-1]], 0, -1)
        values = values.reshape(picture.values.shape)
        valid, values = np.isfinite(values[..., 0]), np.nan_to_num(values)
        if (kind := picture.values.dtype).kind in "iu":
            values = np.rint(values).clip(np.iinfo(kind).min, np.iinfo(kind).max)
        return Image(np.ascontiguousarray(values, kind), None if valid.all() else valid)

    aligns = bool(steps.under("aligner").kind)
    options = Options(aligns, texture=False, clean=False, binning=geometry.binning)
    learned = learn_camera(Mapped(frame, range(len(sites))), settings, options, ignored)
    reference = learned.reference
    assert isinstance(reference, Reference)
    if registration := reference.steps.registration:
        stored: dict[str, Any] = {
            "farthest": steps.value("aligner.farthest"),
            "rotates": steps.value("aligner.any_turn") and len(sites) > 1,
        }
        registration = replace(registration, **stored)
    reference = replace(
        reference,
        steps=replace(reference.steps, registration=registration),
        good=replace(reference.good, margin=margin),
    )
    # The camera's health was measured on real frames, and those measures still hold.
    real, drawn = phase_one.observations, learned.phase_one.observations
    observations = [
        replace(new, vitals=old.vitals, light=old.light, places=None)
        for new, old in zip(drawn, cycle(spread(real, len(drawn))), strict=False)
    ]
    blocks = learned.phase_one.blocks[: len(observations)]
    return replace(learned, reference=reference, phase_one=PhaseOne(observations, blocks, margin))
