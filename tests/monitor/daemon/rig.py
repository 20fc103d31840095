"""A plant whose daemon runs in the test's own process, and the fixtures that make one."""

import os
import threading
from contextlib import contextmanager

import pytest
from typer.testing import CliRunner

from benchmarks.plant import Plant, scratch_database
from monitor.cli.app import app
from monitor.config import load_config
from monitor.daemon.daemon import Daemon

QUICK = {"settle_seconds": 0.05, "scan_seconds": 0.2}


class Rig(Plant):
    def run_once(self):
        with Daemon(load_config(self.write_config()), once=True) as daemon:
            daemon.wait()

    @contextmanager
    def running(self):
        with Daemon(load_config(self.write_config())) as daemon:
            thread = threading.Thread(target=daemon.wait)
            thread.start()
            try:
                yield daemon
            finally:
                daemon.stop()
                thread.join()

    def cli(self, *arguments):
        """The command's standard output."""
        command = [*map(str, arguments), "--config", str(self.write_config())]
        result = CliRunner().invoke(app, command, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    def column(self, name, what="frames"):
        return [row[name] for row in self.rows(what)]

    def with_open_alert(self):
        """30 baseline frames, 5 good ones and 3 bad ones."""
        self.shoot(35)
        self.shoot(3, bad=True)
        self.run_once()


def metric(daemon, name, **labels):
    return daemon.registry.get_sample_value(f"srpm_{name}", {"stream": "line", **labels})


def postgres_server():
    return os.environ.get("SRPM_TEST_POSTGRES_URL") or pytest.skip(
        "SRPM_TEST_POSTGRES_URL is unset"
    )


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, **QUICK) as made:
        yield made


@pytest.fixture
def postgres_rig(tmp_path):
    with scratch_database(postgres_server()) as url, Rig(tmp_path / "pg", url, **QUICK) as made:
        yield made


@pytest.fixture(params=["rig", "postgres_rig"], ids=["sqlite", "postgres"])
def any_rig(request):
    return request.getfixturevalue(request.param)
