# Sentinel-2 and Sentinel-1 scenes of one area. docs/satellite.md explains the method, and
# docs/configuration.md lists every setting.
#
#   srpm-monitor check configs/satellite.yaml
#   srpm-monitor run configs/satellite.yaml
#
# Relative paths start at this file's folder. Put your own folders in first.

state: srpm-state

streams:
  - name: forest
    preset: satellite
    folder: scenes/optical    # Scenes may come late, in any order and on any grid.
    baseline: quiet/optical   # With a year or more, a scene is judged against its time of year.

    # One file per band. A scene is scored once all of them are there.
    band_files:
      - "{scene}_B04_10m.jp2"
      - "{scene}_B08_10m.jp2"
      - "{scene}_B11_20m.jp2"
    cloud_mask: "{scene}_SCL_20m.jp2"
    cloud_kind: scl           # Or plain, qa_pixel or bqa.
    nodata: 0                 # Sentinel-2's JPEG 2000 files declare none of these three.
    scale: 0.0001
    offset: -0.1

    # binning: 8                      # For whole tiles. An area of 15 km by 15 km needs none.
    # ignore_mask: masks/fields.png   # White where change is expected, in the reference's pixels.
    # frames_per_false_alarm: 100     # In scenes.

  - name: floodplain
    preset: radar             # Power, amplitude or decibels.
    folder: scenes/radar      # Terrain-corrected scenes from one orbit direction.
    baseline_frames: 30       # Or learn from the first scenes in the folder.
    bands: [1, 2]             # VV and VH, without the incidence angle.
    regions:                  # Each has its own psi: left, top, width, height in pixels.
      levee: [400, 120, 300, 80]
    # time_pattern: "%Y%m%d"  # Only if the time in the names is not found by itself.
