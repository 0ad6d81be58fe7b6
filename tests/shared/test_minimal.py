"""The minimal profile: its page gives a client that meets its vectors, the SDK and the service."""

import json
import os
from datetime import UTC, datetime, time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

from deniable._privacy.randomizers import device_report
from deniable._privacy.randomizers.noise import RandomSource
from deniable_shared.manifest import parse_manifest
from deniable_shared.periods import date_of
from deniable_shared.resolved import resolve
from support.service import TODAY, Service
from tests.sdk.rules import PureDevice
from tests.shared import minimal_client
from tests.shared.minimal_client import Run, State, index_of, report_of

VECTORS = json.loads((Path(__file__).parents[2] / "docs/vectors/minimal.json").read_text("utf-8"))
MANIFESTS = VECTORS["manifests"]
SOURCES = {name: parse_manifest(text) for name, text in VECTORS["sources"].items()}


def test_the_client_has_only_the_page_to_go_by():
    assert "import deniable" not in (source := Path(minimal_client.__file__).read_text())
    assert "from deniable" not in source


@pytest.mark.parametrize("name", MANIFESTS)
def test_the_manifests_are_what_check_prints_but_for_their_wording(name):
    def rules(manifest):
        metrics = {key: it | {"notice": ""} for key, it in manifest["metrics"].items()}
        return manifest | {"metrics": metrics, "notices": [], "checksum": ""}

    assert rules(MANIFESTS[name]) == rules(json.loads(json.dumps(resolve(SOURCES[name]))))


@pytest.mark.parametrize("vector", VECTORS["reports"])
def test_a_report_is_the_sdks(vector):
    declared = MANIFESTS[vector["manifest"]]["metrics"][vector["metric"]]
    draws = list(vector["draws"])
    report = report_of(declared, index_of(declared, vector["value"]), lambda: draws.pop(0))
    assert (report.hex(), draws) == (vector["report"], [])
    metric, again = SOURCES[vector["manifest"]].metrics[vector["metric"]], iter(vector["draws"])
    noise = RandomSource(lambda size: next(again).to_bytes(size))
    assert device_report(metric, metric.domain.encode(vector["value"]), b"", noise) == report


@pytest.mark.parametrize("case", VECTORS["cases"], ids=lambda case: case["name"])
def test_the_cases_hold(case):
    state, by_key = State(), {}

    def post(path, body):
        query = {name: value for name, (value,) in parse_qs(urlsplit(path).query).items()}
        assert by_key.setdefault(query["key"], body) == body
        sent.append([path.split("/")[5], query["day"], body.hex()])
        return step["status"], step.get("retry_after", 0)

    def clock():
        return datetime.fromisoformat(step["at"])

    for step in case["steps"]:
        sent = []
        if step["do"] == "start":
            run = Run(MANIFESTS[step["manifest"]], state, clock, lambda: 0)
        elif step["do"] == "consent":
            run.consent(step["choice"])
        elif step["do"] == "record":
            run.record(step["metric"], step.get("value"), step.get("rank", 0))
        elif step["do"] == "end":
            run.end()
        else:
            run.send(post)
        assert sorted(sent) == step.get("sent", []), step


@pytest.mark.parametrize(
    "case",
    [it for it in VECTORS["cases"] if it["rule"] in ("budget", "recording")],
    ids=lambda case: case["name"],
)
def test_the_full_rules_send_the_same(case):
    for number, step in enumerate(case["steps"]):
        now = datetime.fromisoformat(step["at"]).timestamp()
        if not number:
            device = PureDevice(
                RandomSource(lambda size: bytes(4) if size == 4 else os.urandom(size)), now
            )
        if step["do"] == "start":
            device.start(SOURCES[step["manifest"]], None, now)
        elif step["do"] == "record":
            device.record(step["metric"], step.get("value"), now, step.get("rank", 0))
            device.commit(now)
        elif step["do"] == "end":
            device.end(now)
        elif step["do"] == "send":
            device.commit(now)
            sent = [
                [it.metric, str(date_of(it.day)), report]
                for it in device.send(now, step["status"] == 200, flush=False)
                for report in it.body.hex(" ", it.report_size).split()
            ]
            assert sorted(sent) == step["sent"], step


def test_the_service_takes_each_of_its_uploads_once(tmp_path):
    text = VECTORS["sources"]["reports"]
    with Service(tmp_path, text[text.index("[metrics") :]) as service:
        state, answers = State(), []

        def post(path, body):
            answers.extend(service.call("POST", path, body).json for _ in range(2))
            return 200, 0

        run = Run(MANIFESTS["reports"], state, lambda: datetime.combine(TODAY, time(), UTC))
        run.consent(True)
        for name in MANIFESTS["reports"]["metrics"]:
            run.record(name, True)
        run.end()
        run.send(post)
    assert [it["accepted"] for it in answers] == [1, 0] * len(MANIFESTS["reports"]["metrics"])
