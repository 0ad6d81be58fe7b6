"""Rows are measured, tested and only then cut, and what people are shown holds together."""

import csv
import datetime
import io
import re

import pytest

from deniable_aggregator import Aggregator, AggregatorError, Tally
from deniable_aggregator.cli._output import print_estimate
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from deniable_aggregator.statistics.caveats import TOO_FEW
from support.manifests import make_metric
from support.processes import TOKEN
from support.service import TODAY, Service

METRICS = """
[metrics.word]
type = "string"
epsilon = 4
parameters = { width = 4096 }
segments = ["a", "b"]

[metrics.found]
type = "string"
epsilon = 4
discover = true
max_bytes = 4
parameters = { width = 1024 }

[metrics.fixed]
type = "number"
epsilon = 1
min = 0
max = 1
mechanism = "one_bit_mean"
"""
WORDS = [f"w{rank}" for rank in range(2000)]
BEFORE, AFTER = TODAY - datetime.timedelta(1), TODAY
DATES = {"start": AFTER, "compare_start": BEFORE, "compare_end": BEFORE}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("honesty"), METRICS) as service:
        service.client = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        for name, segment in (("word", "a"), ("found", None)):
            for seed, (day, weights) in enumerate([(BEFORE, [85, 15]), (AFTER, [85, 0])]):
                people = Population(WORDS[:2], weights)
                reports = Simulation(service.metrics[name], people, 20_000, seed).batches()
                service.client.upload(service.metrics[name], day, b"".join(reports), segment)
        yield service


def ask(service, metric="word", **asked):
    candidates = WORDS if metric == "word" else None
    return service.client.estimate("notes", metric, candidates=candidates, **asked)


@pytest.mark.parametrize("metric", ["word", "found"])
def test_a_string_that_collapsed_is_reported(service, metric):
    comparison = ask(service, metric, limit=2, **DATES).to_dict()["comparison"]
    found = {row["value"]: row for row in comparison["changes"]}
    assert (set(found), comparison["changed"]) == ({"w0", "w1"}, 2)
    assert found["w1"]["low"] <= -0.15 <= found["w1"]["high"] < 0


@pytest.mark.slow
def test_a_row_is_the_same_whatever_is_shown_with_it(service):
    asked = {"interval": "day", "group": "segment"}
    few, many = (ask(service, limit=limit, **asked).to_dict() for limit in (10, 2000))
    day = {row["value"]: row for row in ask(service, start=AFTER).to_dict()["estimates"]}
    assert few["segments"][0]["estimates"] == many["segments"][0]["estimates"][:10]
    rows = few["series"][1]["estimates"]
    assert rows == [day[row["value"]] for row in rows]
    assert [row["value"] for row in rows if row["significant"]] == ["w0"]
    few, many = (ask(service, limit=limit, **DATES).records() for limit in (10, 2000))
    assert few == many[:10]


def test_a_trend_follows_the_values_that_are_named(service):
    asked = {"candidates": WORDS, "interval": "day", "follow": ["w77", "w1", "none"]}
    document = service.client.request("/v1/apps/notes/metrics/word/estimate", asked)
    assert [row["value"] for row in document["series"][0]["estimates"]] == ["w77", "w1"]
    assert "such as 'none'" in document["notes"][-1]


def test_a_comparison_says_what_it_assumed_and_can_be_told_better(service):
    metric = service.metrics["fixed"]
    days = [TODAY - datetime.timedelta(ago) for ago in range(8)]
    reports = b"".join(Simulation(metric, Population([0.3], [1]), 1000, 0).batches())
    for day in days:
        service.client.upload(metric, day, reports)
    dates = {"start": days[3], "compare_start": days[7], "compare_end": days[4]}
    worst, same = (ask(service, "fixed", same_devices=told, **dates) for told in (False, True))
    assert "up to 4 times" in worst.notes()[-1]
    assert "the same devices" in same.notes()[-1]
    assert worst.records()[0]["stderr"] > 1.25 * same.records()[0]["stderr"]
    with pytest.raises(AggregatorError, match="comparison of dates"):
        ask(service, segments="a", compare_segments="b", same_devices=True)


def test_a_printed_interval_holds_its_estimate_and_agrees_with_its_mark(service, capsys):
    print_estimate(ask(service).to_dict(), "table")
    text = capsys.readouterr().out.replace(",", "")
    rows = re.findall(r"^(.) w\d+ +(\d+) +(\d+) to (\d+)", text, re.MULTILINE)
    assert len(rows) == len(WORDS)
    for mark, count, low, high in rows:
        assert int(low) <= int(count) <= int(high)
        assert int(high) - int(low) > 50
        assert (mark == "~") == (low == "0")


def test_a_printed_change_is_in_points_and_agrees_with_its_verdict(service, capsys):
    print_estimate(ask(service, **DATES).to_dict(), "table")
    rows = re.findall(r"\d points +(\S+) to (\S+) +(.+) noise", capsys.readouterr().out)
    assert len(rows) == len(WORDS)
    for low, high, verdict in rows:
        assert (float(low) <= 0 <= float(high)) == (verdict == "within")


@pytest.mark.parametrize("metric", ["word", "fixed"])
def test_no_reports_export_no_figures(service, metric, capsys):
    estimate = ask(service, metric, start="2030-01-01", end="2030-01-01", interval="day", limit=1)
    print_estimate(estimate.to_dict(), "csv")
    (row,) = csv.DictReader(io.StringIO(capsys.readouterr().out))
    assert (row["reports"], row["low"], row["high"], row["stderr"]) == ("0", "", "", "")
    assert estimate.records()[0].get("share") is estimate.records()[0].get("estimate") is None


def test_a_comparison_counts_the_other_definitions_of_both_sides(tmp_path):
    table = '[metrics.m]\ntype = "boolean"\nsegments = ["old", "new"]\nepsilon = '
    with Service(tmp_path, table + "1") as service:
        client = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        client.upload(service.metrics["m"], TODAY, bytes(40), "old")
        client.upload(service.redeclare(table + "2")["m"], TODAY, bytes(50), "new")
        estimate = client.estimate(
            "notes", "m", fingerprint="current", segments="new", compare_segments="old"
        )
    assert estimate.to_dict()["other_fingerprints"][0]["reports"] == 40
    assert "nothing to compare" in estimate.notes()[-1]


def test_a_definition_of_the_compared_side_is_not_said_to_have_no_reports(tmp_path, capsys):
    table = '[metrics.m]\ntype = "boolean"\nsegments = ["old", "new"]\nepsilon = '
    with Service(tmp_path, table + "1") as service:
        client = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        old = service.metrics["m"]
        client.upload(old, TODAY, bytes(40), "old")
        new = service.redeclare(table + "2")["m"]
        client.upload(new, TODAY, bytes(50), "new")
        estimate = client.estimate("notes", "m", segments="new", compare_segments="old")
    print_estimate(estimate.to_dict(), "table")
    printed = capsys.readouterr().out
    assert f"Definition {old.fingerprint}: only on the compared side" in printed
    assert f"Definition {new.fingerprint}: 50 reports" in printed


@pytest.mark.parametrize(
    ("keys", "devices", "said"),
    [
        (
            {"idle": 0, "reports_per_day": 5},
            5000,
            ["a total for each device and day", "did not run again"],
        ),
        ({"sample": "uniform"}, 5000, ["samples its events", "did not run again"]),
        ({}, 5, [TOO_FEW]),
        ({"epsilon": 0.1}, 500, [TOO_FEW]),
        ({}, 5000, ["leans toward its first events"]),
        ({"period": "day"}, 5000, []),
    ],
)
def test_a_figure_says_what_it_rests_on(keys, devices, said):
    metric = make_metric("number", **{"min": 0, "max": 60, "epsilon": 8} | keys)
    tally = Simulation(metric, Population([30], [1]), devices, 0).tally()
    notes = tally.estimate().notes()
    assert all(any(words in note for note in notes) for words in said)
    assert bool(notes) == bool(said)
    assert not Tally(make_metric("boolean", epsilon=1, idle=False)).estimate().notes()
