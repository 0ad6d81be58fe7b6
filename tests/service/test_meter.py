"""Which Prometheus series exist, and when."""

import re
from pathlib import Path

from prometheus_client import generate_latest

from deniable_aggregator.service.process import meter
from deniable_aggregator.service.routes import health, uploads
from support.processes import TOKEN
from support.redis import wait_until
from support.service import UPLOAD


def test_labelled_series_are_there_before_their_first_event(service):
    added = service.redeclare('[metrics.new]\ntype = "boolean"\nepsilon = 1\n')["new"]
    lines = service.call("GET", "/metrics", token=TOKEN).body.decode().splitlines()
    for series in (
        f'reports_total{{app="{added.app}",metric="word"}}',
        f'reports_total{{app="{added.app}",metric="new"}}',
        f'requests_total{{route="{uploads.ROUTE}",status="409"}}',
        'requests_total{route="/v1/apps",status="500"}',
        'failures_total{task="fold"}',
    ):
        assert f"deniable_{series} 0.0" in lines
    for name in meter.FAMILIES:
        assert any(line.startswith(f"deniable_{name}") for line in lines), name


def test_the_size_of_the_store_follows_it(service):
    wait_until(lambda: service.sample("store_bytes"), "the size is measured")
    assert service.sample("store_bytes") < 2**20
    service.upload(service.metrics["browser"], bytes(2**20), token=UPLOAD)
    wait_until(lambda: service.sample("store_bytes") > 2**20, "the size grows")


def test_every_task_that_can_fail_has_its_series():
    source = "".join(path.read_text() for path in Path(health.__file__).parents[1].rglob("*.py"))
    tasks = set(re.findall(r'(?:_attempt\(\s*|"failures", )"(\w+)"', source))
    assert {"fold", "reload"} <= tasks <= set(health._TASKS)


def test_thousands_of_metrics_fit_and_what_does_not_is_counted():
    full = meter.Meter()
    for number in range(meter._SLOTS + 9):
        full.add(("reports", "a" * 64, f"{number:064}"))
    text = generate_latest(full).decode()
    assert text.count("deniable_reports_total{") == meter._SLOTS - 1 > 10_000
    assert "deniable_unmetered_events_total 10.0" in text
