"""The routes and the command, against a real aggregator."""

import datetime
import json
import os
import sys
import urllib.request

import pytest
from jsonschema_rs import Draft202012Validator

import deniable
from support.commands import invoke
from support.manifests import write_manifest
from support.processes import Server, today
from support.service import PUBLISH, Service
from tests.curator.support import simulate

PUBLISHER, READER = "a-token-that-only-publishes-0123", "a-token-that-only-reads-01234567"
TOKENS = {"DENIABLE_PUBLISH_TOKEN": PUBLISHER, "DENIABLE_READ_TOKEN": READER}
BROWSER = """
[metrics.browser]
type = "category"
values = ["Chrome", "Safari"]
"""
METRICS = f"""{BROWSER}
epsilon = 8
publish_epsilon = 1

[metrics.emoji]
type = "string"
epsilon = 8
candidates = "emoji.txt"
publish_epsilon = 10
publish_delta = 1e-5

[metrics.speed]
type = "histogram"
edges = [0, 1, 2]
epsilon = 8
publish_epsilon = 10

[metrics.length]
type = "number"
min = 0
max = 2
epsilon = 8
publish_epsilon = 10

[metrics.secret]
type = "boolean"
epsilon = 8
"""
TODAY = today()
DAYS = {"from": TODAY, "to": TODAY}


def path(metric, route="releases"):
    return f"/v1/apps/notes/metrics/{metric}/{route}"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("curator")
    (folder / "emoji.txt").write_text("🎉\n👍\n🙂\n", encoding="utf-8")
    manifest = write_manifest(folder, METRICS)
    metrics = deniable.load_manifest(manifest).metrics
    held = {
        "browser": {"Safari": 1},
        "emoji": {"👍": 2, "🎉": 1},
        "speed": {1.5: 1},
        "length": {1.5: 1},
    }
    with Server(manifest, "--store", folder / "store", env=TOKENS) as running:
        for name, weights in held.items():
            (reports,) = simulate(metrics[name], weights, 30_000).batches()
            assert running.upload(metrics[name], reports, day=TODAY)[0] == 200
        yield running


@pytest.mark.slow
def test_a_publish_token_gets_releases_and_nothing_else(server):
    asked = {"epsilon": 1, **DAYS}
    status, release = server.request(path("emoji"), asked, token=PUBLISHER)
    assert status == 200
    assert [row["value"] for row in release["estimates"]] == ["👍", "🎉", "🙂"]
    assert release["estimates"][0]["unbiased"] == pytest.approx(20_000, abs=1200)
    for route in (path("emoji", "ledger"), path("emoji", "estimate"), "/v1/apps", "/metrics"):
        assert server.request(route, token=PUBLISHER)[0] == 403
    assert server.request(path("emoji"), asked, token=READER)[0] == 403
    assert server.request(path("emoji"), asked, token=None)[0] == 401
    assert server.request(path("emoji", "ledger"), token=READER)[0] == 200


def test_answers_match_the_specification(server):
    components = server.request("/openapi.json")[1]["components"]
    answers = [
        ("Release", server.request(path(metric), {"epsilon": 1, **DAYS, **more}))
        for metric, more in (
            ("emoji", {"delta": 1e-6}),
            ("emoji", {"top": 2}),
            ("speed", {}),
            ("speed", {"median": True}),
            ("length", {"top": None}),
        )
    ]
    for schema, (status, body) in [
        *answers,
        ("LedgerListing", server.request(path("emoji", "ledger"))),
    ]:
        assert status == 200, body
        wanted = {"$ref": f"#/components/schemas/{schema}", "components": components}
        Draft202012Validator(wanted).validate(body)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"[1]", "JSON object"),
        (b"\xff", "not JSON"),
        ({"epsilon": 1}, "from is missing"),
        ({**DAYS}, "epsilon is missing"),
        *(({**DAYS, "epsilon": each}, "epsilon must be") for each in (0, -1, "1", True, 1e999)),
        ({**DAYS, "epsilon": float("nan")}, "epsilon must be"),
        ({**DAYS, "epsilon": 1, "delta": 0.5}, "delta must be"),
        ({**DAYS, "epsilon": 1, "from": "today"}, "YYYY-MM-DD"),
        ({**DAYS, "epsilon": 1, "candidates": ["x"]}, "the manifest declares"),
        ({**DAYS, "epsilon": 1, "segments": ["beta"]}, "not declared"),
        ({**DAYS, "epsilon": 1, "medain": True}, "did you mean 'median'"),
        ({**DAYS, "epsilon": 1, "median": "no"}, "true or false"),
        ({**DAYS, "epsilon": 1, "fingerprint": []}, "must be a string"),
        ({**DAYS, "epsilon": 1, "format": []}, "json, csv or html"),
    ],
)
def test_a_bad_request_is_refused_and_costs_nothing(server, body, cause):
    before = server.request(path("browser", "ledger"))
    status, problem = server.request(path("browser"), body)
    assert (status, cause in problem["detail"]) == (400, True), problem
    assert server.request(path("browser", "ledger")) == before


def test_a_metric_without_a_budget_is_refused(server):
    status, problem = server.request(path("secret"), {"epsilon": 1, **DAYS})
    assert (status, "publish_epsilon" in problem["detail"]) == (403, True)


def test_the_command_prints_one_release_in_every_format_and_then_is_stopped(server):
    def publish(*arguments, token=PUBLISHER):
        env = {"DENIABLE_TOKEN": "", "DENIABLE_PUBLISH_TOKEN": token, "DENIABLE_READ_TOKEN": token}
        return invoke("publish", "notes", "browser", "--url", server.url, *arguments, env=env)

    days = ("--from", TODAY, "--to", TODAY)
    shown = {
        style: publish("--epsilon", 0.7, *days, "--format", style).stdout
        for style in ("json", "table", "csv", "html")
    }
    release = json.loads(shown["json"])
    assert release["estimates"][0]["value"] == "Safari"
    assert f"About {release['reports']:,} reports" in shown["table"]
    assert release["guarantee"] in " ".join(shown["table"].split())
    for style in ("csv", "html"):
        body = json.dumps({"epsilon": 0.7, **DAYS, "format": style}).encode()
        headers = {"Authorization": f"Bearer {PUBLISHER}"}
        with urllib.request.urlopen(
            urllib.request.Request(server.url + path("browser"), body, headers)
        ) as response:
            assert response.headers.get_content_type() == f"text/{style}"
            assert response.read().decode() == shown[style]
    refused = publish("--epsilon", 0.4, *days)
    assert (refused.returncode, refused.stdout, refused.stderr.count("\n")) == (2, "", 1)
    assert "has epsilon 0.3 left" in refused.stderr
    assert (
        f"{TODAY}  spent epsilon 0.7; left epsilon 0.3" in publish("--ledger", token=READER).stdout
    )


@pytest.mark.slow
def test_the_ledger_outlives_a_kill_and_a_new_manifest(tmp_path):
    yesterday = (datetime.date.fromisoformat(TODAY) - datetime.timedelta(1)).isoformat()
    asked, store = {"epsilon": 1, "from": yesterday, "to": TODAY}, ("--store", tmp_path / "store")
    old = f"{BROWSER}epsilon = 8\nreports_per_day = 3\npublish_epsilon = 1"
    with Server(write_manifest(tmp_path, old), *store, env=TOKENS) as server:
        status, release = server.request(path("browser"), asked, token=PUBLISHER)
        assert status == 200
        server.kill()
    with Server(
        write_manifest(tmp_path, f"{BROWSER}epsilon = 7\npublish_epsilon = 5"), *store, env=TOKENS
    ) as server:
        assert server.request(path("browser"), asked)[0] == 409
        again = server.request(path("browser"), asked | {"fingerprint": release["fingerprint"]})
        assert again == (200, release)
        earlier = (datetime.date.fromisoformat(TODAY) - datetime.timedelta(2)).isoformat()
        fresh = server.request(
            path("browser"), {"epsilon": 5, "from": earlier, "to": earlier}, token=PUBLISHER
        )[1]
        assert fresh["privacy"]["reports_per_day"] == 3


def test_a_daily_limit_that_a_rolled_back_store_forgot_still_sets_the_noise(tmp_path, monkeypatch):
    metric = f"{BROWSER}epsilon = 8\npublish_epsilon = 1\n"
    with Service(tmp_path, f"{metric}reports_per_day = 3") as service:
        monkeypatch.setattr(service.store, "definitions", list)
        service.redeclare(metric)
        day = service.day.isoformat()
        asked = json.dumps({"epsilon": 1, "from": day, "to": day}).encode()
        release = service.call("POST", path("browser"), asked, token=PUBLISH).json
        assert release["privacy"]["reports_per_day"] == 3


@pytest.mark.slow
def test_without_opendp_the_aggregator_runs_and_says_what_to_install(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['opendp'] = None\n")
    manifest = write_manifest(tmp_path, f"{BROWSER}epsilon = 8\npublish_epsilon = 1")
    env = {"PYTHONPATH": os.pathsep.join([str(tmp_path), *filter(None, sys.path)])}
    with Server(manifest, "--store", tmp_path / "store", env=env) as server:
        status, problem = server.request(path("browser"), {"epsilon": 1, **DAYS})
        assert (status, 'install "deniable[publish]"' in problem["detail"]) == (501, True)
        assert server.request(path("browser", "ledger"))[1]["releases"] == []
