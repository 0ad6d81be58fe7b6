"""What an answer stands for: totals under `one_in`, padding, repeats and cohorts."""

import datetime

import numpy as np
import pytest
from scipy import stats

from deniable_aggregator.cli._output import print_estimate
from deniable_aggregator.presenters.rows import rows
from deniable_aggregator.types import synthesize
from support.manifests import make_metric
from tests.engine.offline import TODAY, Offline, ago

ROUTES = {"values": ["/", "/docs", "none"], "epsilon": 6}
AB = {"segments": ("a",), "compare_segments": ("b",)}


def assert_covers(covered):
    """At 95%, with one false alarm in a thousand. Each item is one independent run."""
    runs = len(covered)
    assert 1 - np.mean(covered) <= stats.binom(runs, 0.05).isf(0.001) / runs


@pytest.mark.parametrize(
    ("kind", "keys", "represents", "words"),
    [
        ("boolean", {}, "device_days", "device-days"),
        ("boolean", {"period": "week"}, "devices", "devices"),
        ("boolean", {"period": "install"}, "devices", "new installs"),
        ("boolean", {"period": "month", "combine": "max"}, "devices", "devices that ran again"),
        ("boolean", {"reports_per_day": 5}, "events", "events, up to 5 a day from each device"),
        ("boolean", {"reports_per_day": 5, "one_in": 10}, "events", "events"),
        (
            "boolean",
            {"reports_per_day": 5, "idle": False},
            "device_days",
            "reports, padding included",
        ),
        ("event", {}, "device_days", "device-days of devices that ran again"),
        ("event", {"period": "run", "reports_per_day": 3}, "runs", "runs"),
        ("event", {"period": "run"}, "runs", "runs, up to 1 a day from each device"),
        ("boolean", {"one_in": 10}, "events", "events, up to 10 a day from each device"),
        (
            "boolean",
            {"one_in": 20, "reports_per_day": 5, "epsilon_per_year": 60},
            "events",
            "events, up to about 300 a year from each device",
        ),
        (
            "boolean",
            {"one_in": 20, "reports_per_day": 5, "epsilon_per_year": 60, "lifetime_epsilon": 200},
            "events",
            "events, up to about 300 a year from each device and 2,000 in all",
        ),
        ("event", {"period": "run", "lifetime_epsilon": 2}, "runs", "devices' first runs"),
        (
            "boolean",
            {"period": "run", "one_in": 20, "lifetime_epsilon": 60},
            "runs",
            "runs, up to each device's first 600",
        ),
        (
            "boolean",
            {"reports_per_day": 5, "lifetime_epsilon": 60},
            "events",
            "events, up to 5 a day from each device and 30 in all",
        ),
        (
            "boolean",
            {"period": "month", "lifetime_epsilon": 24},
            "devices",
            "devices, in each device's first 12 months of use",
        ),
    ],
)
def test_an_answer_says_what_it_represents(kind, keys, represents, words, capsys):
    metric = Offline(make_metric(kind, epsilon=2, **keys))
    metric.send({True: 1, False: 3}, 1000)
    document = metric.estimate().to_dict()
    assert (document["represents"], document["population"]) == (represents, words)
    assert ("total" in document) == ("one_in" in keys)
    print_estimate(document, "table")
    assert capsys.readouterr().out.splitlines()[0].endswith(f"Figures are of {words}.")


def sampled(metric, events, rng, definition=None, **where):
    """Send each of the events with one chance in `one_in`."""
    definition = definition or metric.definition(None).metric
    for value, count in events.items():
        kept = rng.binomial(count, 1 / definition.one_in)
        if kept:
            metric.send({value: 1}, kept, metric=definition, seed=rng.integers(2**32), **where)


@pytest.mark.slow
def test_totals_and_shares_hold_the_truth_about_all_events():
    events, rng, covered = {"/": 2000, "/docs": 17_950, "none": 50}, np.random.default_rng(0), []
    for _ in range(100):
        metric = Offline(make_metric("category", **ROUTES, one_in=10, reports_per_day=5))
        sampled(metric, events, rng)
        answer = metric.answer()
        held = [answer.total_low <= 20_000 <= answer.total_high]
        for row in (row for row in answer.estimates if row.value in events):
            true = events[row.value]
            held += [row.total_low <= true <= row.total_high]
            held += [row.share_low <= true / 20_000 <= row.share_high]
        covered.append(held)
        assert answer.total_high - answer.total_low < 2 * 2.1 * np.sqrt(9 * 22_000)
    for each in np.transpose(covered):
        assert_covers(each)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["number", "histogram"])
def test_means_and_quantiles_allow_for_the_sample(kind):
    keys = {"min": 0, "max": 100} if kind == "number" else {"edges": [0, 50, 100]}
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        metric = Offline(make_metric(kind, **keys, epsilon=9, one_in=20, reports_per_day=5))
        sampled(metric, {0: 6000, 99: 4000}, rng)
        answer = metric.answer()
        found, true = (answer.mean, 39.6) if answer.mean else (answer.quantiles["0.5"], 250 / 6)
        found = getattr(found, "interpolated", found)
        covered.append(found.low <= true <= found.high)
    assert_covers(covered)


@pytest.mark.parametrize(
    ("kind", "keys", "values", "asked"),
    [
        ("category", {"values": ["x", "y"]}, ("x", "y"), {}),
        ("category", {"values": ["x", "y"]}, ("x", "y"), {"given": {"value": ("x", "y")}}),
        ("string", {}, ("x", "y"), {"candidates": ("x", "y")}),
        ("set", {"max_items": 1}, (("x",), ("y",)), {"candidates": ("x", "y")}),
        ("histogram", {"edges": [0, 1, 2]}, (0, 1), {}),
        ("location", {"precision": 1}, ((48, 2), (-33, 151)), {}),
        ("number", {"min": 0, "max": 1}, (1, 0), {}),
        ("vector", {"size": 2, "norm": 1}, ((1, 0), (0, 1)), {}),
    ],
)
def test_each_event_weighs_the_same_after_one_in_changes(kind, keys, values, asked):
    old, new = (make_metric(kind, **keys, epsilon=6, one_in=n, reports_per_day=5) for n in (2, 8))
    metric, rng = Offline(old, new), np.random.default_rng(0)
    sampled(metric, {values[1]: 10_000}, rng, old)
    sampled(metric, {values[0]: 30_000}, rng, new)
    answer = metric.answer(**asked)
    assert answer.total == pytest.approx(40_000, rel=0.05)
    if answer.estimates:
        row = max(answer.estimates, key=lambda row: row.share)
        assert (row.share, row.total) == pytest.approx((0.75, 30_000), rel=0.08)
    else:
        assert (answer.mean or answer.means[0]).estimate == pytest.approx(0.75, rel=0.08)


def test_first_events_are_not_added_to_a_sample_of_all_events():
    old, new = (make_metric("boolean", epsilon=4, **keys) for keys in ({}, {"one_in": 5}))
    metric = Offline(old, new)
    metric.send({True: 1}, 500, metric=old)
    metric.send({False: 1}, 100)
    answer = metric.answer()
    assert (answer.reports, answer.total) == (100, 500)
    assert "a sample of all events" in answer.other_fingerprints[0].reason


@pytest.mark.parametrize("earlier", [None, ["/", "none"]])
def test_a_categorys_shares_are_of_the_reports_that_are_not_padding(earlier):
    padded = {"idle": "none", "reports_per_day": 5, "segments": ["a", "b"]}
    lists = [*filter(None, [earlier]), ROUTES["values"]]
    definitions = [make_metric("category", **ROUTES | {"values": it}, **padded) for it in lists]
    metric = Offline(*definitions)
    for seed, definition in enumerate(definitions):
        for segment, idle in (("a", 80), ("b", 20)):
            people = {"/": 5, "/docs": 10, "/x": 5, "none": idle}
            metric.send(people, 20_000, segment=segment, metric=definition, seed=seed)
    answer = metric.answer(**AB, interval="day")
    for part in (answer, answer.series[0]):
        shares = {row.value: row.share for row in part.estimates}
        assert "none" not in shares
        assert (shares["/"], shares["/docs"]) == pytest.approx((0.25, 0.5), abs=0.03)
    assert answer.represents == "events"
    row = next(it for it in rows(answer) if it.value == "/")
    assert row.count.estimate / row.base == pytest.approx(row.estimate, abs=0.005)
    assert answer.comparison.changes
    assert not answer.comparison.changed


def test_made_up_rows_leave_out_a_tables_padding():
    keys = {"fields": {"a": ["x", "y"], "b": ["p", "q"]}, "idle": {"a": "x", "b": "p"}}
    metric = Offline(make_metric("table", **keys, epsilon=4, reports_per_day=3))
    metric.send({("x", "p"): 16, ("x", "q"): 1, ("y", "q"): 3}, 20_000)
    drawn = list(synthesize(metric.estimate().to_dict(), 1000, 0))
    assert drawn.count({"a": "y", "b": "q"}) == pytest.approx(750, abs=40)


def test_a_padded_number_is_a_total_for_each_device_and_day(capsys):
    metric = Offline(make_metric("number", min=0, max=100, epsilon=6, idle=0, reports_per_day=5))
    metric.send({80: 1, 0: 4}, 50_000)
    estimate = metric.estimate()
    (row,) = estimate.records()
    assert (row["value"], row["estimate"]) == ("daily_total", pytest.approx(80, abs=3))
    print_estimate(estimate.to_dict(), "table")
    assert "total for each device and day  " in capsys.readouterr().out


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({}, "up to 14 times"),
        ({"lifetime_epsilon": 6}, "up to 3 times"),
        ({"period": "run", "reports_per_day": 5, "lifetime_epsilon": 2}, "one report to each side"),
        ({"period": "day", "one_in": 7}, "up to 2 times"),
        ({"one_in": 7}, "up to 14 times"),
        ({"period": "run", "reports_per_day": 5, "epsilon_per_year": 20}, "up to 5 times"),
    ],
)
def test_a_comparison_assumes_no_more_repeats_than_a_device_can_send(keys, said):
    metric = Offline(make_metric("boolean", epsilon=2, segments=["a", "b"], **keys))
    for day in range(14):
        for segment in "ab":
            metric.send({True: 1}, 100, day=ago(day), segment=segment)
    assert said in metric.answer(**AB).comparison.notes[-1]


MONDAY = ago(TODAY.weekday())
CURVE = {1: 0.4, 2: 0.25, 3: 0.2}


def installs(metric, rng, curve=CURVE, size=3000, weeks=6, segment=""):
    """Each week's new devices come back by `curve`. Returns how many did, by cohort and age."""
    declared, truth = metric.definition(None).metric, {}
    for week in range(weeks, -1, -1):
        ages = {0: size} | {
            age: rng.binomial(size, it) for age, it in curve.items() if week + age <= weeks
        }
        truth |= {
            (MONDAY - datetime.timedelta(7 * (week + age)), age): it for age, it in ages.items()
        }
        for age, count in (ages | {"(other)": size}).items():
            count = rng.binomial(count, 1 / (declared.one_in or 1))
            day = min(MONDAY + datetime.timedelta(int(rng.integers(7)) - 7 * week), TODAY)
            metric.send({str(age): 1}, count, day=day, segment=segment, seed=rng.integers(2**32))
    return truth


def cohort_metric(**keys):
    return Offline(make_metric("cohort", **{"period": "week", "periods": 4, "epsilon": 2} | keys))


@pytest.mark.slow
@pytest.mark.parametrize("keys", [{}, {"epsilon": 6, "one_in": 4}], ids=str)
def test_retention_holds_the_truth_for_each_cohort_and_for_all(keys):
    rng, cells, curves = np.random.default_rng(0), [], []
    for _ in range(30):
        metric = cohort_metric(**keys)
        truth, answer = installs(metric, rng), metric.answer()
        assert [len(it.retained) for it in answer.cohorts] == [3, 3, 3, 2, 1, 0]
        cohort = answer.cohorts[1]
        held = [it.low <= truth[cohort.first, it.after] / 3000 <= it.high for it in cohort.retained]
        cells.append([*held, cohort.size_low <= 3000 <= cohort.size_high])
        firsts = [it.first for it in answer.cohorts]
        true = {age: np.mean([truth[it, age] for it in firsts[:-age]]) / 3000 for age in CURVE}
        curves.append([it.low <= true[it.after] <= it.high for it in answer.retention])
        assert answer.retention[0].high - answer.retention[0].low < 0.07
    for each in (*np.transpose(cells), *np.transpose(curves)):
        assert_covers(each)


def test_a_sampled_cohorts_weeks_are_not_added_up_as_devices(capsys):
    metric = cohort_metric(one_in=2)
    installs(metric, np.random.default_rng(0), weeks=3)
    print_estimate(metric.estimate().to_dict(), "table")
    assert "stands for about" not in capsys.readouterr().out
    print_estimate(
        metric.estimate(
            first=MONDAY - datetime.timedelta(7), last=MONDAY - datetime.timedelta(1)
        ).to_dict(),
        "table",
    )
    assert "stands for about" in capsys.readouterr().out


def test_a_period_that_is_cut_or_not_over_makes_no_cohort():
    metric = cohort_metric()
    installs(metric, np.random.default_rng(0), weeks=3)
    mondays = [MONDAY - datetime.timedelta(7 * weeks) for weeks in (3, 2, 1)]
    metric.send({"0": 1}, 10, day=mondays[0])

    def firsts(**asked):
        return [cohort.first for cohort in metric.answer(**asked).cohorts]

    assert firsts() == mondays
    assert firsts(first=mondays[0] + datetime.timedelta(1)) == mondays[1:]
    metric.window = metric.window._replace(retention_days=(TODAY - mondays[0]).days - 1)
    assert firsts() == mondays[1:]


def test_two_arms_are_compared_by_their_retention(capsys):
    metric, rng = cohort_metric(segments=["a", "b"]), np.random.default_rng(0)
    installs(metric, rng, CURVE | {1: 0.5}, segment="a")
    installs(metric, rng, segment="b")
    first, *later = metric.estimate(**AB).records()
    assert (first["value"], first["significant"]) == (1, True)
    assert first["low"] < 0.1 < first["high"]
    assert not any(row["significant"] for row in later)
    pooled = [it for it in metric.estimate(group="segment").records() if not it["cohort"]]
    assert [it["share"] for it in pooled[::3]] == pytest.approx([0.5, 0.4], abs=0.03)
    for asked in ({}, AB):
        print_estimate(metric.estimate(**asked).to_dict(), "table")
    assert capsys.readouterr().out.count("after 1") == 7
