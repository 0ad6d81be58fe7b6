import gc
import os
import time

import pytest
from hypothesis import settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=100, database=None
)
settings.load_profile("seeded")

# The tests already run in parallel; BLAS threads on top of that only contend.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    """Real servers date reports by the real clock, so the suite must run within one UTC day."""
    left = -time.time() % 86_400
    if config.getoption("numprocesses", None) and left < 600:
        print(f"Waiting {left:.0f} s for midnight UTC, which the tests must not cross.", flush=True)
        time.sleep(left + 1)
    return (yield)


def pytest_collection_finish():
    gc.freeze()  # or each full collection would walk through every test and module


@pytest.fixture(scope="session", autouse=True)
def _private_environment(tmp_path_factory):
    """No test reads the developer's settings or writes to their folders."""
    home = tmp_path_factory.mktemp("home")
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith("DENIABLE_") or name in ("DO_NOT_TRACK", "SUDO_USER", "DOAS_USER"):
                patch.delenv(name)
        patch.setenv("HOME", str(home))  # the SDK keeps a no there, wherever its state is
        patch.setenv("XDG_STATE_HOME", str(home / "state"))
        patch.setenv("WIN_PD_OVERRIDE_LOCAL_APPDATA", str(home / "state"))
        patch.setenv("XDG_DATA_HOME", str(home / "data"))
        yield
