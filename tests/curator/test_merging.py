"""Releases that cover several definitions: their sensitivity, their figures and their cost."""

import itertools
import json
import math
import secrets

import numpy as np
import pytest

from deniable_aggregator.curator import choosing, noise
from deniable_aggregator.curator.coverage import cover
from deniable_aggregator.curator.formats import as_csv
from deniable_aggregator.curator.ledger import BudgetSpent, Ledger
from deniable_aggregator.curator.pages import as_html
from deniable_aggregator.curator.request import Request
from deniable_aggregator.model.breakdown import Breakdown
from deniable_aggregator.model.counters import Totals
from deniable_aggregator.shuffler.dummies import dummy_report
from deniable_aggregator.storage import batches
from deniable_aggregator.storage.store import Series, Upload
from deniable_shared.errors import InputError
from support.manifests import make_metric
from support.processes import TOKEN
from support.service import PUBLISH, Service
from tests.curator.support import AMPLE, counters_of, day, fill, loss, release, simulate
from tests.curator.test_groups import every_report

OLD = make_metric("category", values=["a", "b"], epsilon=8)
NEW = make_metric("category", values=["a", "b", "c"], epsilon=7)
COARSE = make_metric("histogram", edges=[0, 20], epsilon=4)
FINE = make_metric("histogram", edges=[0, 10, 20], epsilon=1, mechanism="rappor")


def rows_of(found):
    return {json.dumps(row["value"]).strip('"'): row for row in found["estimates"]}


def worlds(covered, most):
    """All that a device could send under these definitions, as each one's counters."""
    metrics = [it.kind.metric for it in covered]
    reports = [(n, it) for n, metric in enumerate(metrics) for it in every_report(metric)]
    for size in range(most + 1):
        for sent in itertools.combinations_with_replacement(reports, size):
            counters = [counters_of(metric, b"") for metric in metrics]
            for n, report in sent:
                counters[n].make_room(report.row_reports)
                counters[n].cells += report.cells
            yield counters


@pytest.mark.slow
@pytest.mark.parametrize("delta", [0, 1e-6])
def test_no_device_loses_more_across_definitions_than_was_paid(store, monkeypatch, delta):
    used, calibrate = [], noise.calibrate_noise
    monkeypatch.setattr(
        "deniable_aggregator.curator.release.calibrate_noise",
        lambda *arguments: used.append(calibrate(*arguments)) or used[-1],
    )
    release(store, COARSE, 1, delta, earlier=(FINE,), reports_per_day=2)
    covered, _ = cover(Request(COARSE, None, day(1), day(1), loss(1), earlier=(FINE,)))
    scaled = np.array(
        [
            np.concatenate(
                [
                    np.array([*it.statistic.measure(own), own.reports]) / drawn.scale
                    for it, own, drawn in zip(covered, counters, used, strict=True)
                ]
            )
            for counters in worlds(covered, 2)
        ]
    )
    apart = scaled[:, None] - scaled[None]
    # Each is a privacy loss: epsilon for Laplace noise, and for Gaussian noise the root of 2 rho.
    worst = math.sqrt((apart**2).sum(axis=2).max()) if delta else np.abs(apart).sum(axis=2).max()
    paid = max(it.sensitivity / it.scale for it in used)
    assert worst == pytest.approx(paid)
    assert delta or paid <= 1


@pytest.mark.parametrize("score", [choosing.top_scores, choosing.median_scores])
def test_no_report_moves_merged_scores_further_than_is_paid_for(score):
    covered, _ = cover(Request(COARSE, None, day(1), day(1), loss(1), top=1, earlier=(FINE,)))
    assert len(covered) == 2
    scores = [score(covered, map(Totals, counters)) for counters in worlds(covered, 1)]
    [(sensitivity, _)] = {(it.sensitivity, it.unit) for it in scores}
    assert sensitivity / 4 < np.ptp([it.values for it in scores], axis=0).max() <= sensitivity


def test_a_share_is_of_the_reports_that_could_have_named_it(store, seeded):
    fill(store, OLD, {"a": 3, "b": 7}, 30_000)
    fill(store, NEW, {"a": 1, "b": 1, "c": 8}, 10_000)
    found = release(store, NEW, earlier=(OLD,))
    assert found["reports"] == pytest.approx(40_000, abs=50)
    assert found["fingerprints"] == [NEW.fingerprint, OLD.fingerprint]
    assert found["privacy"]["local_epsilon"] == 8
    shares = {name: row["share"] for name, row in rows_of(found).items()}
    assert [*shares] == ["c", "b", "a", "(other)"]
    assert [*shares.values()] == pytest.approx([0.8, 0.55, 0.25, 0], abs=0.01)
    assert rows_of(found)["c"]["listed_in"] == pytest.approx(10_000, abs=50)
    assert "of those reports" in as_csv(found)
    assert f"{shares['c']:.2%}" in as_html(found)


PATHS = (("x", "1"), ("x", "2"), ("y", "1"))
SKETCH = {"parameters": {"rows": 2, "width": 512}}
TREE = {"levels": ["p", "q"], "parameters": {"width": 256}}
XY = {"x": 3, "y": 1}
# The type, the old and the new keys, what each fleet holds, the request, and a row with its share.
UPGRADES = {
    "boolean": ("boolean", {}, {"epsilon": 2}, {True: 1}, {False: 1}, {}, "true", 0.75),
    "renamed": (
        *("category", {"values": ["a", "b", "c"]}, {"values": ["c", "z"]}),
        *({"a": 1, "b": 1}, {"z": 1, "c": 1}, {"renamed": {"a": "z", "b": "z"}}, "z", 0.875),
    ),
    "edges": (
        *("histogram", {"edges": [0, 1, 2, 3, 9]}, {"edges": [0, 5, 9]}),
        *({1.5: 1, 20: 1}, {6: 1}, {}, "[0, 9)", 0.625),
    ),
    "fields": (
        *("table", {"fields": {"p": ["a", "b"], "q": ["a"]}}, {"fields": {"p": ["a", "b"]}}),
        *({None: 1}, {None: 1}, {}, '{"p": "(other)"}', 1),
    ),
    "by": (
        *("table", {"fields": {"p": ["a"], "q": ["a", "b"]}}, {"fields": {"p": ["a", "b"]}}),
        *({None: 1}, {None: 1}, {"breakdown": Breakdown(by=("p",))}, '{"p": "a"}', 0),
    ),
    "string": (
        *("string", SKETCH, {"mechanism": "cms", "parameters": {"rows": 64, "width": 256}}),
        *(XY, {"y": 1}, {"candidates": ("x", "y")}, "y", 0.4375),
    ),
    "set": (
        *("set", {"max_items": 2, "values": ["x", "y"]}, {"max_items": 2, "values": ["y", "z"]}),
        *({("x", "y"): 1}, {("y", "z"): 1}, {}, "y", 1),
    ),
    "hierarchy": (
        *("hierarchy", TREE, TREE | {"epsilon": 5}),
        *({PATHS[0]: 1}, {PATHS[1]: 1}, {"candidates": PATHS}, '["x", "1"]', 0.75),
    ),
}


@pytest.mark.parametrize("name", UPGRADES)
def test_every_type_is_merged_in_each_period_and_in_their_total(store, seeded, name):
    kind, before, after, old_fleet, new_fleet, asked, label, share = UPGRADES[name]
    old, new = (make_metric(kind, **{"epsilon": 4} | keys) for keys in (before, after))
    for on in (1, 2):
        fill(store, old, old_fleet, 15_000, on)
        fill(store, new, new_fleet, 5000, on)
    found = release(store, new, 5, days=(1, 2), earlier=(old,), interval="day", **asked)
    assert len(found["fingerprints"]) == 2
    for part, reports in ((found, 40_000), *((it, 20_000) for it in found["series"])):
        row = rows_of(part)[label]
        assert abs(row["unbiased"] - share * reports) < 4 * row["stderr"] < 0.1 * reports
        assert row["share"] == pytest.approx(share, abs=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("epsilon", [0.05, 100])
@pytest.mark.parametrize("kind", ["number", "histogram"])
def test_merged_intervals_keep_their_rate(store, seeded, kind, epsilon):
    keys = {"number": ({"min": -50, "max": 50}, {"min": 0, "max": 200})}
    keys["histogram"] = {"edges": [0, 5, 10, 15, 200], "mechanism": "subset"}, {"edges": [0, 200]}
    old, new = (make_metric(kind, epsilon=1, **each) for each in keys[kind])
    for on in range(1, 31):
        for segment in "abc":
            for metric, value, devices in ((old, 10, 1500), (new, 190, 500)):
                series = Series("notes", "m", metric.fingerprint, day(on).isoformat(), segment)
                seed = on * 1000 + ord(segment) + devices
                [reports] = simulate(metric, {value: 1}, devices, seed).batches()
                store.append([Upload(series, secrets.token_bytes(16), reports)])
    asked = {"segments": ("a", "b", "c"), "grouped": True, "interval": "day"}
    found = release(store, new, epsilon * 4, days=(1, 30), earlier=(old,), **asked)
    parts = [part for segment in found["segments"] for part in segment["series"]]
    if kind == "number":
        scores = [(it["mean"]["estimate"] - 55) / it["mean"]["stderr"] for it in parts]
    else:
        rows = (rows_of(it)["[0, 200)"] for it in parts)
        scores = [(row["unbiased"] - 2000) / row["stderr"] for row in rows]
    # The mean and the spread of 90 scores stray this far less than once in 1,000 seeds.
    assert abs(np.mean(scores)) < 0.35
    assert (0.7 if kind == "number" else 0.5) < np.std(scores) < 1.35


def test_a_definition_with_no_reports_costs_no_detail_and_one_that_differs_is_named(store, seeded):
    fill(store, FINE, {5: 1}, 1000)
    flag = make_metric("boolean", epsilon=1)
    found = release(store, FINE, earlier=(COARSE, flag))
    assert (found["fingerprints"], len(found["estimates"])) == ([FINE.fingerprint], 4)
    notes = " ".join(found["notes"])
    assert "whose reports noise hides" in notes
    assert f"definition {flag.fingerprint} are left out, because it is a boolean" in notes


def test_top_and_median_choose_among_all_definitions(store):
    fill(store, FINE, {15: 9, 25: 1}, 30_000)
    fill(store, COARSE, {25: 1}, 5000)
    for kind in ({"top": 1}, {"median": True}):
        found = release(store, COARSE, earlier=(FINE,), **kind)
        assert found.get("top", [found.get("median")])[0]["value"] == "[0, 20)"
        finer = release(store, FINE, earlier=(COARSE,), **kind)
        assert "cannot be added up into today's" in finer["notes"][-1]
    old, new = (make_metric(epsilon=each, **SKETCH) for each in (4, 5))
    fill(store, old, XY, 30_000, 2)
    fill(store, new, {"z": 1}, 2500, 2)
    top = release(store, new, 5, days=(2, 2), candidates=(*"wxyz",), earlier=(old,), top=3)["top"]
    assert [it["value"] for it in top] == [*"xyz"]


def test_a_merged_release_is_one_charge_and_those_before_it_still_open(store):
    alone = release(store, NEW, 0.5, budget=loss(1))
    merged = release(store, NEW, 0.5, budget=loss(1), earlier=(OLD,))
    assert merged["privacy"]["scale"] == 2 * alone["privacy"]["scale"]
    assert release(store, NEW, 0.5, budget=loss(1), earlier=(OLD,)) == merged != alone
    assert release(store, NEW, 0.5, budget=loss(1), earlier=(COARSE,)) == alone
    assert Ledger(store, "notes", "m").listing(AMPLE).releases[1].fingerprints == [
        NEW.fingerprint,
        OLD.fingerprint,
    ]
    with pytest.raises(BudgetSpent):
        release(store, OLD, 0.01, budget=loss(1))


@pytest.mark.parametrize("kind", [{}, {"top": 1}, {"segments": ("beta",), "days": (1, 2)}], ids=str)
def test_days_with_no_reports_cost_nothing(store, kind):
    fill(store, OLD, {"a": 1}, 10, on=2)
    with pytest.raises(InputError, match=r"no reports .* nothing was spent"):
        release(store, NEW, earlier=(OLD,), may_read=True, **kind)
    assert store.record_names("") == []
    found = release(store, NEW, days=(2, 2), earlier=(OLD,), may_read=True)
    assert "does not hide that there is some report" in found["guarantee"]


def test_the_route_merges_by_default_and_tells_only_a_reader_of_empty_days(tmp_path, seeded):
    entry = '[metrics.m]\ntype = "category"\nepsilon = 8\npublish_epsilon = 100\n'
    with Service(tmp_path, entry + 'values = ["a", "b"]') as service:
        old = service.metrics["m"]
        fill(service.store, old, {"a": 1}, 3000)
        service.redeclare(entry + 'values = ["z", "b"]\nrenamed = { a = "z" }')

        def ask(on, token=TOKEN, **more):
            body = json.dumps({"epsilon": 5, "from": str(day(on)), "to": str(day(on)), **more})
            return service.call(
                "POST", "/v1/apps/notes/metrics/m/releases", body.encode(), token=token
            )

        found = ask(1).json
        assert found == ask(1, fingerprint="all").json
        assert (found["estimates"][0]["value"], found["fingerprints"]) == ("z", [old.fingerprint])
        assert "nothing was spent" in ask(1, fingerprint="current").json["detail"]
        assert "nothing was spent" in ask(2).json["detail"]
        # The publish token must not be able to tell an empty day from one with a single device.
        fill(service.store, old, {"a": 1}, 1, on=3)
        empty, lone = (ask(on, PUBLISH).json for on in (2, 3))
        assert empty.keys() == lone.keys() == found.keys()
        assert empty["guarantee"] == lone["guarantee"]


@pytest.mark.parametrize(
    ("metric", "value", "asked", "label"),
    [
        (make_metric("histogram", edges=[0, 1, 2, 3, 4], epsilon=4), 3.5, {}, "[3, 4)"),
        (make_metric("hierarchy", epsilon=4, **TREE), PATHS[0], {"candidates": PATHS}, '["x"]'),
        (make_metric("number", min=0, max=10, epsilon=4), 9, {}, None),
    ],
)
def test_a_shufflers_dummies_are_taken_out(store, seeded, metric, value, asked, label):
    plain = Series("notes", "m", metric.fingerprint, day(1).isoformat())
    dummies = b"".join(dummy_report(metric) for _ in range(4000))
    [reports] = simulate(metric, {value: 1}, 1000).batches()
    series = batches.of_batch(plain, "b", len(dummies))
    store.append([Upload(series, secrets.token_bytes(16), reports + dummies)])
    found = release(store, metric, 50, segments=("",), **asked)
    assert found["reports"] == pytest.approx(1000, abs=10)
    assert "shuffler's batch" in found["guarantee"]
    # The dummies take no seed. Six standard errors fail once in 500 million.
    if label is None:
        assert abs(found["mean"]["estimate"] - 9) < 6 * found["mean"]["stderr"] < 1
    for name, row in rows_of(found).items():
        held = 1000 * (name in (label, '["x", "1"]'))
        assert abs(row["unbiased"] - held) < 6 * row["stderr"] < 2000
    if metric.type == "histogram":
        assert release(store, metric, 50, median=True)["median"]["value"] == label
