"""The satellite and radar presets: a scene against the ground as it should look on that day."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from monitor.analysis import Analysis
from monitor.images import Grid, pixel_hectares
from monitor.images.overviews import Pixels
from monitor.judging.ground_map import GroundMap, grid_of_sites, hectares
from monitor.judging.regions import place_region
from monitor.judging.scene_reading import acquisition_of
from monitor.judging.summary import summarise
from monitor.judging.vitals import measure_vitals
from monitor.observation import Overpass
from monitor.settings import AnalysisSettings
from srpm.scenes.acquisition import DAY, Acquisition
from srpm.scenes.reference import SceneReference, TileMap


def judge_scene(
    reference: SceneReference,
    grid: Grid | None,
    image: Pixels,
    settings: AnalysisSettings,
    threads: int = 1,
    progress: Callable[[float], None] = lambda share: None,
    tile_map: TileMap | None = None,
) -> Analysis:
    """`grid` is the reference's. Without one, a scene's own georeferencing is taken for it."""
    scene, ground = acquisition_of(image, reference, grid, threads), grid or image.grid
    analysis = judge_acquisition(reference, ground, scene, settings, progress, tile_map)
    if analysis.status == "unknown":
        return analysis
    assert isinstance(analysis.change_map, GroundMap)
    change_map = replace(analysis.change_map, ground=grid, grid=image.grid)
    regions = [change_map.located(region) for region in analysis.changed_regions]
    return replace(analysis, changed_regions=regions, change_map=change_map)


def judge_acquisition(
    reference: SceneReference,
    grid: Grid | None,
    scene: Acquisition,
    settings: AnalysisSettings,
    progress: Callable[[float], None] = lambda share: None,
    tile_map: TileMap | None = None,
) -> Analysis:
    """With its map and regions in the reference's pixels."""
    geometry, size = reference.geometry, reference.ground.size
    criteria = settings.criteria(pixel_hectares(grid) if grid and settings.min_area else 1.0)
    result = reference.compare_tiles(scene, criteria, tile_map, progress)
    analysis = summarise(result, settings, None, grid)
    if analysis.status == "unknown":
        return analysis
    assert result.findings
    overpass = Overpass(
        result.findings,
        size,
        grid and grid_of_sites(grid, geometry),
        None if np.isnan(scene.day) else round(scene.day * DAY, 3),
        result.throughout,
        result.least_step,
        criteria.min_area / geometry.binning**2,
        {
            name: place_region(place, geometry.shape, grid).runs(size)
            for name, place in settings.regions.items()
        },
    )
    vitals = measure_vitals(scene.sample, scene.sample[:, 0], np.inf)
    extras = analysis.extras | hectares(analysis, grid, overpass)
    return replace(
        analysis,
        observation=replace(analysis.observation, vitals=vitals, overpass=overpass),
        extras=extras | ({"unlike": 1} if result.throughout else {}),
        change_map=GroundMap(result.sites.probability[0], geometry, grid, grid),
    )
