"""The main job: an app records, the aggregator collects, a query returns frequencies."""

import json

import pytest

import deniable
from support.manifests import write_manifest
from support.outside import reference
from support.processes import Server, run

pytestmark = pytest.mark.slow

METRICS = """
[metrics.emoji]
type = "string"
epsilon = 4
mechanism = "cms"
parameters = { rows = 65536, width = 1024 }

[metrics.domain]
type = "string"
epsilon = 4
mechanism = "hcms"
parameters = { rows = 1024, width = 32768 }

[metrics.model]
type = "string"
mechanism = "rappor"
parameters = { bits = 128, hashes = 2, cohorts = 16, f = 0.5, p = 0.5, q = 0.75 }

[metrics.browser]
type = "category"
values = ["Chrome", "Safari", "Edge", "Firefox", "Samsung Internet", "Opera"]
epsilon = 2
mechanism = "rr"
"""


def test_a_recorded_value_is_counted_once_and_survives_a_kill(tmp_path):
    manifest = write_manifest(tmp_path, METRICS)
    browser = deniable.load_manifest(manifest).metrics["browser"]
    with Server(manifest, "--store", tmp_path / "store") as server:
        with deniable.Client(manifest, url=server.url, consent=True, state_dir=tmp_path) as client:
            client.record("browser", "Safari")
            client.record("browser", "Safari")
            assert client.flush(timeout=30)
        report, key = deniable.randomize(browser, "Edge"), "ab" * 16
        assert server.upload(browser, report, key=key) == (200, {"accepted": 1, "duplicate": False})
        before = server.estimate(browser)
        server.kill()
    with Server(manifest, "--store", tmp_path / "store") as server:
        assert server.upload(browser, report, key=key) == (200, {"accepted": 0, "duplicate": True})
        assert server.estimate(browser) == before
    assert before["reports"] == 2


@pytest.mark.parametrize(
    ("metric", "table"),
    [
        ("emoji", "emoji.csv"),
        ("domain", "gov_domains.csv"),
        ("model", "device_models.csv"),
        ("browser", "browser_os_daily.csv"),
    ],
)
@pytest.mark.long
def test_a_million_devices_give_the_commonest_values(tmp_path, metric, table):
    population = reference(f"data/{table}")
    manifest = write_manifest(tmp_path, METRICS)
    with Server(manifest, "--store", tmp_path / "store") as server:
        common = ("--url", server.url, "--format", "json")
        drawn = ("--population", population, "--devices", 1_000_000, "--seed", 1)
        simulated = run("simulate", manifest, metric, *drawn, *common)
        assert simulated.returncode == 0, simulated.stderr
        candidates = () if metric == "browser" else ("--candidates", population)
        queried = run("query", "notes", metric, *candidates, *common)
        assert queried.returncode == 0, queried.stderr
    answer = json.loads(queried.stdout)
    assert answer["reports"] == 1_000_000
    rows = {row["value"]: row for row in answer["estimates"]}
    truth = sorted(json.loads(simulated.stdout)["estimates"], key=lambda row: -row["true"])
    for expected in truth[:10]:
        row = rows[expected["value"]]
        assert abs(row["unbiased"] - expected["true"]) < 4 * row["stderr"]
