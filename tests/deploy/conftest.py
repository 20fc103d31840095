from tests.monitor.daemon.rig import rig  # noqa: F401
