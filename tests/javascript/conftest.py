import subprocess

import pytest

from support import javascript
from support.outside import program
from tests.javascript.support import NodeDevice
from tests.sdk.conftest import secure  # noqa: F401
from tests.sdk.support import Clock, Collector


@pytest.fixture(scope="session")
def package(tmp_path_factory):
    return javascript.build(tmp_path_factory.mktemp("package"))


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    return javascript.build_released(tmp_path_factory.mktemp("released"))


@pytest.fixture(scope="session")
def tarball(package, tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    pack = [program("npm", "npm"), "pack", "--silent", "--ignore-scripts", package]
    return folder / subprocess.check_output(pack, cwd=folder, text=True).strip()


@pytest.fixture(scope="session")
def pure(package):
    with javascript.PureCode(package) as call:
        yield call


@pytest.fixture
def collector():
    with Collector() as server:
        yield server


@pytest.fixture
def device(tmp_path, package, collector):
    return NodeDevice(tmp_path, package, collector, Clock())
