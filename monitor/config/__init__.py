"""The daemon's settings, from a YAML file or from a folder and the command line."""

from monitor.config.loading import load_config, parse_stream
from monitor.config.models import Config, StreamConfig

__all__ = ["Config", "StreamConfig", "load_config", "parse_stream"]
