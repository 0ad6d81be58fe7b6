"""samples_0_2/ holds what version 0.2 first stored on a device and in a shuffler.

Never regenerate them. On 2030-01-01 the user said yes, and the shuffler was out of reach. `digit`
was 3, `furthest` held 7, and a run that had `saved` ended, or in Python was killed. The shuffler's
file has a sealed batch and an open one. tests/storage/ has the aggregator's samples.
"""

import datetime
import hashlib
import json
import re
import shutil
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from deniable_aggregator.shuffler.mailbox import Mailbox
from deniable_aggregator.storage.store import Series, Upload
from deniable_shared.manifest import parse_manifest
from deniable_shared.shuffling.protocol import tag
from support import javascript
from support.shuffler import shuffled, shuffler_table
from tests.javascript.support import NodeDevice
from tests.sdk.conftest import _plain_environment, clock, collector, device  # noqa: F401
from tests.sdk.support import Collector, digit, table
from tests.sdk.test_shuffler import KEY, _Shuffler, opened

pytestmark = pytest.mark.slow

SAMPLES = Path(__file__).with_name("samples_0_2")
METRICS = "".join(
    [
        digit(segments=["beta"], epsilon_per_year=40),
        digit("furthest", period='"week"', combine='"max"'),
        table("saved", type='"event"', period='"run"', epsilon=20),
        table("age", type='"cohort"', period='"week"', periods=4, epsilon=20),
    ]
)
FLAG = '[metrics.flag]\ntype = "boolean"\nepsilon = 2\n'


def received(shuffler):
    """How often each metric's value arrived, counting each upload once."""
    metrics = parse_manifest(f'version = 1\napp = "notes"\n{METRICS}').metrics.values()
    names = {tag(it.name, it.fingerprint, s): it.name for it in metrics for s in ("", "beta")}
    bodies = {url.query: body for url, _, body in shuffler.seen}.values()
    return Counter((names[it[:8]], it[8]) for body in bodies for it in opened(body, 9))


def open_sample(app, sample):
    shutil.copytree(SAMPLES / sample, app.state)
    with Collector(handler=_Shuffler) as shuffler:
        app.install(METRICS, shuffler_table(f"{shuffler.url}/notes", KEY.encode().hex()))
        for path in app.state.glob("*.json"):  # Node's route has the port, which cannot be chosen
            text = re.sub(r"http://127.0.0.1:\d+", shuffler.url, path.read_text().split("\n")[1])
            path.write_text(f"{hashlib.sha256(text.encode()).hexdigest()}\n{text}")
        app.clock.move(days=6)
        app.run(("digit", "4"), consent=None)  # which the year has no room for
    assert app.collector.seen == [], "an upload went direct"
    # The last two are this run's own: a week has begun, and nothing was saved.
    stored = {("digit", 3): 1, ("furthest", 7): 1, ("saved", 1): 1, ("age", 0): 1}
    assert received(shuffler) == stored | {("age", 1): 1, ("saved", 0): 1}


def test_a_python_devices_state_opens_whole(device):  # noqa: F811
    open_sample(device, "python")


def test_a_node_devices_state_and_resolved_manifest_open_whole(tmp_path, collector, clock):  # noqa: F811
    app = NodeDevice(tmp_path, javascript.build(tmp_path / "package"), collector, clock)
    open_sample(app, "node")
    app.manifest = json.loads((SAMPLES / "telemetry.json").read_text("utf-8"))
    status = app.script("show(await make().status())", consent=None, exitTimeout=0)
    assert (status["consent"], status["outdated"], status["installAge"]) == ("on", False, 6)


def test_a_shufflers_store_opens_whole(tmp_path):
    shutil.copy(SAMPLES / "shuffler.db", tmp_path)
    other = shuffled(FLAG, epsilon=2).shuffler
    later = datetime.datetime(2030, 2, 1, tzinfo=datetime.UTC).timestamp
    with closing(Mailbox(tmp_path, [other], later)) as mailbox:
        sealed, waiting = mailbox.due()
        again = Upload(Series("notes", "", sealed.digest, sealed.day), b"first", bytes(64))
        assert mailbox.append([again]) == [False]
        assert mailbox.seal(sealed) + b"\n" + b"".join(mailbox.read(sealed)) == (
            (SAMPLES / "batch").read_bytes()
        )
        header = json.loads(mailbox.seal(waiting))
        assert header["messages"] == 1 + header["parts"][0]["dummies"]
        assert b"w" * 64 in b"".join(mailbox.read(waiting))
