"""The satellite and radar presets: a scene against the ground as it should look on that day."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from monitor.analysis import Analysis
from monitor.baseline import Baseline
from monitor.errors import FrameRejectedError
from monitor.images import Grid, Image, Scene, pixel_hectares
from monitor.judging.ground_map import GroundMap, ground_cells, hectares
from monitor.judging.pixels import ignored_pixels
from monitor.judging.scene_reading import Pixels, on_reference, shape_of, thumbnail
from monitor.judging.summary import summarise
from monitor.judging.vitals import measure_vitals
from monitor.observation import Observation, PhaseOne
from monitor.settings import AnalysisSettings
from srpm.lazy import Mapped, map_in_order
from srpm.options import Options
from srpm.scene_fitting import Date, SceneFitting, one_scene
from srpm.scenes import SceneReference, TileMap

DECODED_BYTES = 2**31  # Of whole scenes at a time, however many threads there are.


def _reference_of(scene: Pixels, settings: AnalysisSettings, threads: int) -> SceneReference:
    shape = shape_of(scene)
    if len(shape) > 3:
        reason = f"it is a volume, and the {settings.preset} preset compares maps"
        raise FrameRejectedError(reason, "wrong_shape")
    read, options = on_reference(scene, shape, scene.grid), Options(binning=settings.binning)
    ignore = ignored_pixels(settings, shape[:2], grid=scene.grid)
    return one_scene(read, shape[:2], settings.preset == "radar", options, ignore, threads)


def open_scene_baseline(scene: Scene, settings: AnalysisSettings, threads: int) -> Baseline:
    """Of one scene of any size, which must stay open. The numbers are those of `learn_scenes`."""
    reference = _reference_of(scene, settings, threads)
    return Baseline(settings, reference, thumbnail(scene, threads), grid=scene.grid)


def learn_scenes(
    frames: Sequence[Image],
    settings: AnalysisSettings,
    threads: int,
    progress: Callable[[float], None],
) -> Baseline:
    """On the grid that most of the dates share."""
    threads = min(threads, max(DECODED_BYTES // frames[0].values.nbytes, 1))
    grids = list(map_in_order(lambda index: frames[index].grid, range(len(frames)), threads))
    [(grid, _)] = Counter(grids).most_common(1)
    first = _reference_of(frames[grids.index(grid)], settings, 1)

    def date(image: Image) -> Date:
        try:
            return on_reference(image, first.shape, grid), image.acquired
        except FrameRejectedError as error:
            return str(error)

    def observe(reference: SceneReference, index: int) -> Observation:
        return judge_scene(reference, grid, frames[index], settings).observation

    fitting = SceneFitting(first, Mapped(date, frames), threads, lambda share: progress(share / 2))
    found: dict[int, Observation] = {}
    for indices, reference in fitting.held_out():
        found |= zip(
            indices, map_in_order(partial(observe, reference), indices, threads), strict=True
        )
        progress(0.5 + 0.5 * len(found) / len(frames))
    phase_one = PhaseOne([found[index] for index in sorted(found)], [0] * len(found))
    picture = thumbnail(frames[fitting.clearest], 1)
    return Baseline(settings, fitting.reference, picture, phase_one, fitting.left_out, grid)


def judge_scene(
    reference: SceneReference,
    grid: Grid | None,
    image: Pixels,
    settings: AnalysisSettings,
    threads: int = 1,
    progress: Callable[[float], None] = lambda share: None,
    tile_map: TileMap | None = None,
) -> Analysis:
    scene = reference.acquisition(on_reference(image, reference.shape, grid), threads)
    ground = (grid or image.grid) if settings.min_area else None
    criteria = settings.criteria(pixel_hectares(ground) if ground else 1.0)
    result = reference.compare_tiles(scene, image.acquired, criteria, tile_map, progress)
    analysis = summarise(result, settings, None, grid)
    if analysis.status == "unknown":
        return analysis
    probability = result.sites.probability[0]
    cells = ground_cells(probability, result.evidence.highest[0])
    change_map = GroundMap(probability, reference.geometry, grid, image.grid)
    vitals = measure_vitals(scene.sample, scene.sample[:, 0], np.inf)
    extras = analysis.extras | hectares(analysis, grid or image.grid, cells, reference)
    return replace(
        analysis,
        # An unlike scene is most likely cloud or snow, and must not confirm what another showed.
        observation=replace(
            analysis.observation, vitals=vitals, ground=None if result.unlike else cells
        ),
        changed_regions=[change_map.located(region) for region in analysis.changed_regions],
        extras=extras | ({"unlike": 1} if result.unlike else {}),
        change_map=change_map,
    )
