state: /state/srpm-state
host: 0.0.0.0
public_url: http://localhost:9477  # Suits port-forward. With an Ingress, put its address here.
log_format: json
threads: 2  # As many as the pod's CPU request. The default counts all of the node's cores.
streams:
  - folder: /frames/line-1
