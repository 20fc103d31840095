"""From a hot folder to complete files, in order. Scans are the truth; events only cut latency."""
