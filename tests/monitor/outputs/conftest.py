from tests.monitor.daemon.rig import any_rig, postgres_rig, rig  # noqa: F401
