# Several machines: run the same file on each. docs/cluster.md explains the parts.
#
#   pip install '.[postgres,dask]'
#   export SRPM_TOKEN=...   # At least 16 characters. Needed because `host` is not loopback.
#   srpm-monitor run configs/cluster.yaml

# The password comes from ~/.pgpass or PGPASSWORD; or put the whole URL in SRPM_DATABASE_URL.
database: postgresql://srpm@db.example.org:5432/srpm
scheduler: tcp://dask.example.org:8786  # Leave out to score on the daemon's own cores.

state: /var/lib/srpm-monitor  # With PostgreSQL, it holds only what belongs to frames in hand.
host: 0.0.0.0
log_format: json
max_streams: 2  # Three daemons then share four streams, and any one of them may fail.

defaults:
  events: false  # Network shares give none.
  scan_seconds: 1

streams:
  - folder: /mnt/cameras/line-1
  - folder: /mnt/cameras/line-2
  - folder: /mnt/cameras/line-3
  - folder: /mnt/cameras/line-4
