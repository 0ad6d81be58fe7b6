"""An app's figures outside the aggregator: exports, Prometheus and an exit status."""

import csv
import datetime
import io
import json
import re
import subprocess
import sys
import urllib.request
from pathlib import Path

import duckdb
import pytest
from prometheus_client.parser import text_string_to_metric_families

from deniable_aggregator import Aggregator
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.library import export
from deniable_aggregator.model.population import Population
from deniable_aggregator.runtime import limits
from support.commands import invoke
from support.outside import program
from support.processes import TOKEN
from support.redis import free_port, wait_until
from support.service import READ, TODAY, Service

ROOT = Path(__file__).parents[2]
ODD = '=1+"1"\\'
METRICS = f"""
[metrics.browser]
type = "category"
values = ["Firefox", '{ODD}']
segments = ["beta"]
epsilon = 4

[metrics.crashed]
type = "boolean"
epsilon = 4

[metrics.minutes]
type = "number"
min = 0
max = 100
epsilon = 4

[metrics.word]
type = "string"
epsilon = 4
"""
DAYS = [TODAY - datetime.timedelta(ago) for ago in (6, 2, 1, 0)]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """On the first day `browser` had a shorter list, and `minutes` was a boolean."""
    earlier = METRICS.replace(f", '{ODD}'", ', "Opera"').replace(
        '"number"\nmin = 0\nmax = 100', '"boolean"'
    )
    with Service(tmp_path_factory.mktemp("export"), earlier) as service:
        service.url = f"http://127.0.0.1:{service.port}"
        aggregator, metrics = Aggregator(service.url, TOKEN), service.metrics
        for seed, day in enumerate(DAYS):
            for name, values, segment in (
                ("browser", ["Firefox", ODD], None),
                ("browser", [ODD, "Firefox"], "beta"),
                ("crashed", [False, True], None),
                ("minutes", [20, 60], None),
                ("word", ["a", "b"], None),
            ):
                people = Simulation(metrics[name], Population(values, [3, 1]), 2000, seed)
                aggregator.upload(metrics[name], day, b"".join(people.batches()), segment)
            metrics = service.redeclare(METRICS)
        yield service


def exported(service, *options):
    done = invoke("export", "notes", "--url", service.url, *options)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.slow
def test_the_guides_sql_gives_the_querys_shares_from_parquet(service, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DENIABLE_TOKEN", TOKEN)
    command = "from deniable_aggregator.cli import main; main()"
    with open("notes.parquet", "wb") as file:
        arguments = ["export", "notes", "--url", service.url, "--format", "parquet"]
        subprocess.run([sys.executable, "-c", command, *arguments], stdout=file, check=True)
    sql = re.search(r"```sql\n(.*?)```", (ROOT / "docs/guides/elsewhere.md").read_text(), re.S)[1]
    found = {value: (share, error) for value, share, error in duckdb.sql(sql).fetchall()}
    whole = Aggregator(service.url, TOKEN).estimate("notes", "browser", fingerprint="all")
    row = next(row for row in whole.records() if row["value"] == "Firefox")
    assert found["Firefox"][0] == pytest.approx(row["unbiased"] / 16_000)
    assert found["Firefox"][1] == pytest.approx(1.96 * row["stderr"] / 16_000, rel=0.05)
    assert found[ODD][0] == pytest.approx(0.5, abs=0.02)  # of the reports that could name it
    days = duckdb.sql("""SELECT DISTINCT "from" FROM 'notes.parquet' ORDER BY 1""").fetchall()
    assert [day for (day,) in days] == DAYS


def test_text_formats_hold_the_same_rows_however_the_queries_are_cut(service, monkeypatch):
    lines = exported(service, "--format", "jsonl")
    rows = list(map(json.loads, lines.stdout.splitlines()))
    assert "word is left out" in lines.stderr
    asked = Aggregator(service.url, TOKEN).estimate("notes", "crashed", start=TODAY).records()[0]
    row = next(it for it in rows if it["metric"] == "crashed" and it["from"] == str(TODAY))
    shown = "share", "share_low", "share_high", "likely_low", "likely_high"
    assert [row[key] for key in shown] == [asked[key] for key in shown]
    minutes = [row for row in rows if row["metric"] == "minutes"]
    assert [row["measure"] for row in minutes] == ["mean"] * 3 + ["count"] * 2
    assert minutes[0]["unbiased"] == pytest.approx(30, abs=4)
    assert minutes[0]["fingerprint"] != minutes[-1]["fingerprint"]
    monkeypatch.setattr(export, "_PARTS_AT_ONCE", 1)
    table = list(csv.DictReader(io.StringIO(exported(service).stdout)))
    shown = [row for row in rows if row["metric"] != "browser"]
    assert [row["unbiased"] for row in table if row["metric"] != "browser"] == [
        str(row["unbiased"]) for row in shown
    ]
    assert f"'{ODD}" in {row["value"] for row in table}


def test_periods_are_whole_unless_cut_and_an_empty_table_has_its_header(service):
    def spans(*options):
        rows = csv.DictReader(io.StringIO(exported(service, *options).stdout))
        return {
            (row["from"], row["to"], row["reports"]) for row in rows if row["metric"] == "crashed"
        }

    assert spans("--interval", "month") == {("2030-06-01", "2030-06-30", "8000")}
    assert spans("--interval", "month", "--from", TODAY) == {(str(TODAY), "2030-06-30", "2000")}
    assert exported(service, "--to", "2020-01-01").stdout.split() == [",".join(export.COLUMNS)]
    wrong = invoke("export", "ntoes", "--url", service.url)
    assert (wrong.returncode, wrong.stdout, "did you mean 'notes'" in wrong.stderr) == (2, "", True)


LABELS = "metric", "value", "represents", "counted"


def scrape(service, query=""):
    answer = service.call("GET", f"/metrics/estimates{query}", token=READ)
    return {
        (
            sample.name.removeprefix("deniable_estimate_"),
            *(sample.labels[it] for it in LABELS if it in sample.labels),
        ): sample.value
        for family in text_string_to_metric_families(answer.body.decode())
        for sample in family.samples
    }


def test_gauges_give_shares_with_their_bounds_within_a_limit(service, monkeypatch):
    found = scrape(service)
    low, share, high = (found[f"share{end}", "browser", ODD] for end in ("_low", "", "_high"))
    assert 0.47 < low < share < high < 0.53
    assert found["mean_low", "minutes", "mean"] < 31 > found["mean", "minutes", "mean"] - 1
    assert (found["reports", "crashed"], found["failed_metrics",]) == (8000, 1)
    assert scrape(service, "?days=1")["reports", "crashed"] == 2000
    monkeypatch.setattr(limits, "MAX_GAUGES", 20)
    limited = scrape(service)
    assert len(limited) <= 20
    assert limited["hidden_values", "crashed"] == 1
    for days in ("0", "123456789x", "1.5"):
        refusal = service.call("GET", f"/metrics/estimates?days={days}", token=READ)
        assert "whole number" in refusal.problem(400)


@pytest.mark.slow
def test_a_real_prometheus_raises_the_shipped_alert(service, tmp_path):
    for path in (ROOT / "deploy/prometheus").iterdir():
        text = path.read_text().replace("8470", str(service.port))
        text = re.sub(r"\b(2m|1h)\b", "1s", text)
        every = "global: {evaluation_interval: 500ms}\n" * (path.name == "prometheus.yaml")
        (tmp_path / path.name).write_text(every + text)
    (tmp_path / "read-token").write_text(READ)
    address = f"127.0.0.1:{free_port()}"
    command = [program("prometheus", "prometheus"), "--config.file=prometheus.yaml"]
    command += [f"--web.listen-address={address}", "--storage.tsdb.path=data"]

    def firing():
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/alerts") as answer:
                alerts = json.load(answer)["data"]["alerts"]
        except OSError:
            return False
        fired = {it["labels"]["alertname"] for it in alerts if it["state"] == "firing"}
        return fired == {"ShareAboveThreshold", "EstimatesMissing"}

    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as prometheus:
        try:
            wait_until(firing, "the alerts")
        finally:
            prometheus.kill()


def test_a_query_can_exit_with_a_status_of_its_own_on_a_change(service):
    def status(metric, *options):
        return invoke("query", "notes", metric, "--url", service.url, "--fail-on-change", *options)

    changed = status("browser", "--segment", "beta", "--compare-segment", "")
    assert (changed.returncode, "Firefox" in changed.stdout) == (3, True)
    days = ("--from", DAYS[3], "--compare-from", DAYS[2], "--compare-to", DAYS[2])
    assert status("crashed", *days).returncode == 0
    assert "needs a comparison" in status("crashed").stderr


STATISTICS = """
[metrics.route]
type = "category"
values = ["/"]
one_in = 10
reports_per_day = 5
epsilon = 6

[metrics.delay]
type = "histogram"
edges = [0, 100, 200]
epsilon = 6

[metrics.back]
type = "cohort"
period = "week"
periods = 3
epsilon = 6
"""


def test_totals_quantiles_and_retention_reach_export_the_gauges_and_csv(tmp_path):
    monday = TODAY - datetime.timedelta(TODAY.weekday() + 14)
    with Service(tmp_path, STATISTICS, late_days=30) as service:
        service.url = f"http://127.0.0.1:{service.port}"
        for name, day, people, devices in (
            ("route", TODAY, {"/": 1, "/x": 3}, 2000),
            ("delay", TODAY, {50: 1, 150: 1}, 4000),
            ("back", monday, {"0": 1}, 2000),
            ("back", monday + datetime.timedelta(7), {"1": 1}, 600),
        ):
            metric = service.metrics[name]
            batches = Simulation(metric, Population([*people], [*people.values()]), devices, 0)
            Aggregator(service.url, TOKEN).upload(metric, day, b"".join(batches.batches()))
        lines = exported(service, "--format", "jsonl", "--quantile", 0.8).stdout.splitlines()
        gauges = scrape(service, "?quantile=0.8")
        asked = "query", "notes", "delay", "--quantile", 0.8, "--format", "csv"
        saved = invoke(*asked, "--interval", "day", "--url", service.url).stdout
    rows = {(it["metric"], it["measure"], it["value"]): it for it in map(json.loads, lines)}
    for metric, measure, value, column, family, true in (
        ("route", "count", "/", "total", "total", 5000),
        ("delay", "quantile", "0.75", "estimate", "quantile", 150),
        ("delay", "quantile", "0.8", "estimate", "quantile", 160),
        ("back", "retention", "1", "share", "retention", 0.3),
    ):
        row = rows[metric, measure, value]
        assert row[column] == gauges[family, metric, value] == pytest.approx(true, rel=0.08)
        ends = "likely" if column == "estimate" else column
        shown = [gauges[f"{family}_{end}", metric, value] for end in ("low", "high")]
        assert [row[f"{ends}_low"], row[f"{ends}_high"]] == shown
        assert shown[0] < true < shown[1]
    assert rows["back", "retention", "1"]["from"] == str(monday)
    assert rows["route", "count", "/"]["represents"] == "events"
    assert gauges["total", "route", "(all)"] == 20_000
    # The cohort's reports span two weeks, in which a device sends two.
    assert gauges["info", "route", "events", "reports"] == 1
    assert gauges["info", "back", "devices", "reports"] == 1
    assert "0.8" in [row["quantile"] for row in csv.DictReader(io.StringIO(saved))]


@pytest.mark.parametrize("level", ["nan", "inf", "1"])
def test_a_quantile_that_is_no_level_is_refused(level):
    done = invoke(
        "export", "notes", "--quantile", level, "--url", f"http://127.0.0.1:{free_port()}"
    )
    assert (done.returncode, "from 0.0001 to 0.9999" in done.stderr) == (2, True)
