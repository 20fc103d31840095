import shutil

import pytest
from fastapi.testclient import TestClient
from prometheus_client import CollectorRegistry

from monitor.store.database import Store
from monitor.web.app import WebContext, create_app
from tests.monitor.daemon.rig import QUICK, Rig, any_rig, postgres_rig, rig  # noqa: F401


@pytest.fixture(scope="session")
def past(tmp_path_factory):
    """A state folder whose stream has one open alert."""
    with Rig(tmp_path_factory.mktemp("past"), **QUICK) as made:
        made.with_open_alert()
    return made.state


@pytest.fixture
def store(past, tmp_path):
    with Store.existing(shutil.copytree(past, tmp_path / "copy")) as opened:
        yield opened


@pytest.fixture
def connect():
    def client(store, address="http://localhost:9477", **settings):
        context = WebContext(store, CollectorRegistry(), lambda: None, **settings)
        return TestClient(create_app(context), base_url=address, follow_redirects=False)

    return client


@pytest.fixture
def client(connect, store):
    return connect(store)
