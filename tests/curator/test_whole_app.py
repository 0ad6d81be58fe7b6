"""`publish` with no metric, and `--dry-run`, against a real aggregator."""

import datetime
import json
import re
import statistics

import pytest

from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from support.commands import invoke
from support.processes import TOKEN
from support.service import PUBLISH, READ, TODAY, Service

HOSTILE = "<script>alert(1)</script>"
WORDS = [HOSTILE, *(f"word{number}" for number in range(29))]
TABLES = {
    "browser": 'type = "category"\nvalues = ["Chrome", "Safari"]\npublish_epsilon = 1',
    "silent": 'type = "boolean"\npublish_epsilon = 2',
    "took": 'type = "number"\nmin = 0\nmax = 50\nunit = "ms"\npublish_epsilon = 2',
    "word": 'type = "string"\ncandidates = "words.txt"\nparameters = { width = 256 }\n'
    "publish_epsilon = 2",
    "private": 'type = "boolean"',
    "place": 'type = "location"\nprecision = 1\npublish_epsilon = 2',
    "old": 'type = "boolean"\npublish_epsilon = 2\nretired = true',
}
HELD = {
    "browser": {"Chrome": 7, "Safari": 3},
    "took": {10: 1, 30: 1},
    "word": {word: 1 / rank for rank, word in enumerate(WORDS, 1)},
    "private": {True: 1},
}
PUBLISHED = ["browser", "silent", "took", "word"]
DAYS = [TODAY - datetime.timedelta(ago) for ago in (2, 1)]


@pytest.fixture
def service(tmp_path):
    (tmp_path / "words.txt").write_text("\n".join(["value", *WORDS]))
    metrics = "".join(f"[metrics.{name}]\nepsilon = 4\n{it}\n" for name, it in TABLES.items())
    with Service(tmp_path, metrics) as service:
        for name, shares in HELD.items():
            metric, population = service.metrics[name], Population([*shares], [*shares.values()])
            for day in DAYS:
                reports = b"".join(Simulation(metric, population, 5000, day.day).batches())
                service.upload(metric, reports, token=TOKEN, day=day)
        yield service


def publish(service, *arguments, epsilon=0.5, days=DAYS, token=TOKEN):
    options = ["--epsilon", epsilon, "--from", days[0], "--to", days[-1]]
    env = {"DENIABLE_TOKEN": "", "DENIABLE_PUBLISH_TOKEN": token}
    url = f"http://127.0.0.1:{service.port}"
    return invoke("publish", "notes", *arguments, *options, "--url", url, env=env)


def as_json(service, *arguments, **options):
    return json.loads(publish(service, *arguments, "--format", "json", **options).stdout)


def spent(service):
    def most(name):
        ledger = service.call("GET", f"/v1/apps/notes/metrics/{name}/ledger", token=READ).json
        return max((day["spent"]["epsilon"] for day in ledger["days"]), default=0)

    return {name: most(name) for name in TABLES if most(name)}


def test_one_page_has_each_metric_that_may_be_published_and_is_paid_for_once(service):
    done = publish(service, token=PUBLISH)
    page = done.stdout
    assert re.findall(r'<section id="(\w+)">', page) == PUBLISHED
    assert "at epsilon 2, for all that one device sent on one day" in page
    assert "&lt;script&gt;" in page
    assert not re.search("<script|src=|private|https?:", page)
    assert "<summary>10 more</summary>" in page
    assert re.findall(r"Note: (\w+) is left out", done.stderr) == ["place", "private"]
    # Someone who can see that a metric has no reports gets the same page.
    assert publish(service).stdout == page
    releases = as_json(service)["releases"]
    assert releases[0] == as_json(service, "browser")
    assert spent(service) == dict.fromkeys(PUBLISHED, 0.5)


def test_a_page_does_not_show_that_a_metric_had_no_reports(service):
    assert "nothing was spent" in publish(service, "silent").stderr
    assert [it["metric"] for it in as_json(service)["releases"]] == PUBLISHED


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ([], {"epsilon": 1.5}, "browser: this release costs epsilon 1.5 a day"),
        ([], {"days": [TODAY]}, "no reports to publish"),
        ([], {"days": DAYS[::-1]}, "is after to"),
        (["--top", 3], {}, "top applies to one metric"),
        (["--format", "csv"], {}, "CSV holds one metric"),
        (["private", "--dry-run"], {}, "no publish_epsilon"),
        (["browser", "--dry-run"], {"epsilon": 1.5}, "has epsilon 1 left"),
    ],
)
def test_a_refusal_spends_nothing(service, arguments, options, cause):
    done = publish(service, *arguments, **options)
    assert (done.returncode, done.stdout, spent(service)) == (2, "", {})
    assert cause in done.stderr


def test_a_later_metric_that_cannot_pay_stops_the_earlier_ones(service):
    publish(service, "word", epsilon=1.75)
    assert "word: this release costs" in publish(service).stderr
    assert spent(service) == {"word": 1.75}


@pytest.mark.slow
def test_a_dry_run_foretells_the_cost_and_the_error_and_stores_nothing(service):
    records = service.store.record_names("")
    text = " ".join(publish(service, "--dry-run").stdout.split())
    foretold = {it["metric"]: it for it in as_json(service, "--dry-run")["previews"]}
    assert service.store.record_names("") == records
    assert "browser It costs epsilon 0.5 on each day, and leaves at least epsilon 0.5." in text
    assert "It covers 10,000 reports. A share is known to about ±" in text
    assert "silent" in text.partition("These days have no reports")[0]
    made = {it["metric"]: it for it in as_json(service)["releases"]}
    for name in ("browser", "word"):
        halves = [(it["high"] - it["low"]) / 2 / 10_000 for it in made[name]["estimates"]]
        # A string's interval allows for crowding, which is measured on noisy decoys.
        assert 1 / 2 < foretold[name]["error"]["size"] / statistics.median(halves) < 2
    mean = made["took"]["mean"]
    half = pytest.approx((mean["high"] - mean["low"]) / 2, rel=0.05)
    assert foretold["took"]["error"] == {"of": "mean", "size": half, "unit": "ms"}
    [again] = as_json(service, "browser", "--dry-run")["previews"]
    assert (again["stored"], again["cost"]["epsilon"], again["left"]["epsilon"]) == (True, 0, 0.5)
    assert "fall short" in publish(service, "word", "--top", 3, "--dry-run").stdout


def test_a_dry_run_reads_no_report_for_a_token_that_may_not_query(service, monkeypatch):
    monkeypatch.setattr(service.store, "sizes", None)
    found = {it["metric"]: it for it in as_json(service, "--dry-run", token=PUBLISH)["previews"]}
    assert {it["reports"] for it in found.values()} == {None}
    assert (found["browser"]["error"]["of"], found["took"]["error"]) == ("count", None)
    assert "may not query" in publish(service, "took", "--dry-run", token=PUBLISH).stdout
    refused = service.call("POST", "/v1/apps/notes/previews", b"{}", token=READ)
    assert refused.status == 403
