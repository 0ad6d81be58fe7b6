import pytest

from deniable_aggregator.runtime import logs
from deniable_aggregator.service.process import upkeep
from support.service import Service
from tests.storage.conftest import empty, location, redis_cluster, redis_server  # noqa: F401


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr(upkeep, "TICK_SECONDS", 0.02)
    monkeypatch.setattr(logs, "_last_said", {})


@pytest.fixture
def service(tmp_path):
    with Service(tmp_path) as running:
        yield running


@pytest.fixture(scope="module")
def shared_service(tmp_path_factory):
    """For tests that leave its clock, its manifest and its store's health alone."""
    with Service(tmp_path_factory.mktemp("service")) as running:
        yield running
