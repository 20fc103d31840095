# Satellite scenes of one place. docs/satellite.md explains the method, and docs/configuration.md
# lists every setting.
#
#   srpm-monitor check configs/satellite.yaml
#   srpm-monitor run configs/satellite.yaml
#
# Relative paths start at this file's folder. Put your own folders in first.

state: srpm-state

streams:
  - name: forest
    preset: satellite
    # Sentinel-2 L2A SAFE folders, Landsat Collection 2 or HLS, unpacked as they were delivered.
    folder: scenes/optical    # Scenes may come late, in any order and on any grid.
    baseline: quiet/optical   # With a year or more, a scene is judged against its time of year.

    # index: nbr                        # Or bands: [green, nir]. By default red, nir and swir1.
    # direction: loss                   # Or gain. By default both.
    # min_area: 0.1                     # In hectares.
    # area: forest.geojson              # Or west, south, east, north: [22.1, 45.2, 22.3, 45.3]
    # ignore_mask: fields.geojson       # Where change is expected. Or a GeoTIFF on any grid.
    # regions: compartments.geojson     # Each feature has its own psi, under its `name`.
    # frames_per_false_alarm: 100       # In scenes.

  # The same from a STAC API. Only the area's pixels are fetched.
  # - name: reserve
  #   preset: satellite
  #   stac: https://earth-search.aws.element84.com/v1
  #   collections: [sentinel-2-c1-l2a]
  #   stac_hosts: [e84-earth-search-sentinel-data.s3.us-west-2.amazonaws.com]
  #   area: reserve.geojson
  #   history_start: 2023-01-01
  #   baseline_frames: 60     # The first scenes since then. They should span a quiet year.

  # - name: floodplain
  #   preset: radar           # Power, amplitude or decibels.
  #   folder: scenes/radar    # Terrain-corrected scenes from one orbit direction.
  #   baseline_frames: 30     # Learn from the first scenes in the folder.
  #   bands: [1, 2]           # VV and VH, without the incidence angle.
  #   regions:
  #     levee: [400, 120, 300, 80]   # Left, top, width and height in pixels, or a GeoJSON file.
