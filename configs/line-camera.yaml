# Two cameras on one line. Only `folder` is required; docs/configuration.md lists every setting.
#
#   srpm-monitor check configs/line-camera.yaml
#   srpm-monitor run configs/line-camera.yaml
#
# Relative paths start at this file's folder. Put your own folders in first.

state: srpm-state  # The SQLite file, with results, baselines and evidence. Keep it on a local disk.
port: 9477         # Metrics and pages, on loopback.

defaults:          # For every stream below.
  frames_per_false_alarm: 10000

streams:
  - name: filler
    folder: frames/filler
    baseline_frames: 200   # The first 200 files show good parts.

  - name: capper
    folder: frames/capper
    baseline: good/capper  # Or learn from a folder of good parts.
    regions:               # Each has its own psi and alarm: left, top, width, height in pixels.
      cap: [96, 16, 64, 48]
    silent_seconds: 120    # Alert after two minutes without a usable frame. 0 turns this off.
    # ignore_mask: masks/clock.png   # White where nothing is to be judged.
    # time_pattern: "%Y%m%d_%H%M%S"  # Sort waiting files by the time in their names.
    # adapt_every: 100000            # Follow slow drift, from in-control frames only.
