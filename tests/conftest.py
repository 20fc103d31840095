import os
import tempfile

import pytest
from hypothesis import HealthCheck, settings

# Test processes share the cores, and a library's own threads would fight over them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

# The first example of a property may have to compile a kernel, so none has a deadline.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_temporary_folder(monkeypatch):
    """`run` moves it for the rest of its process."""
    monkeypatch.setattr(tempfile, "tempdir", tempfile.tempdir)


def pytest_addoption(parser):
    parser.addoption("--fail-on-skip", action="store_true", help="Count a skipped test as failed.")


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--fail-on-skip") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nSkipped tests count as failed.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
