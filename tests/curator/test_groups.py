"""Releases with filters and groups: their sensitivity, their cost and their figures."""

import csv
import io
import itertools
import json

import numpy as np
import pytest

from deniable_aggregator.curator.coverage import statistic_for
from deniable_aggregator.curator.figures import divided_figures
from deniable_aggregator.curator.ledger import BudgetSpent
from deniable_aggregator.curator.noise import calibrate_noise
from deniable_aggregator.curator.request import Request
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.breakdown import Breakdown
from deniable_aggregator.model.population import Population
from deniable_aggregator.types import type_of
from deniable_shared.errors import InputError, ReportError
from support.commands import invoke
from support.manifests import make_metric
from support.processes import TOKEN
from support.service import Service
from tests.curator.support import as_drawn, counters_of, day, fill, loss, release

FIELDS = {"os": ["a", "b"], "theme": ["x", "y", "z"]}
MECHANISMS = ("rr", "subset", "rappor")


def summed(metric, breakdown):
    labels, group_of = type_of(metric).rows(breakdown)
    return statistic_for(metric, None).summed(group_of, len(labels))


def every_report(metric):
    for number in range(256**metric.report_size):
        try:
            yield counters_of(metric, number.to_bytes(metric.report_size))
        except ReportError:
            continue


@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize(
    "breakdown",
    [Breakdown(by=("os",)), Breakdown(by=()), Breakdown(by=("theme",), where={"os": ("a",)})],
)
def test_no_report_moves_the_sums_of_two_segments_further_than_is_paid_for(mechanism, breakdown):
    metric = make_metric("table", fields=FIELDS, mechanism=mechanism, epsilon=1)
    statistic = summed(metric, breakdown)
    if metric.report_size > 1:  # a subset's report lists its members
        members = metric.mechanism.members
        reports = (
            counters_of(metric, bytes(it)) for it in itertools.combinations(range(7), members)
        )
    else:
        reports = every_report(metric)
    alone = np.unique([[*statistic.measure(it), 1] for it in reports], axis=0)
    nothing = np.zeros_like(alone)
    both = np.vstack([np.hstack([alone, nothing]), np.hstack([nothing, alone])])
    for moves, bound in (
        (alone, statistic.sensitivity),
        (both, statistic.sensitivity.across_groups()),
    ):
        moves = np.vstack([moves, 0 * moves[:1]])
        apart = moves[:, None] - moves[None]
        assert 0 < np.abs(apart).sum(axis=2).max() <= bound.l1
        assert (apart**2).sum(axis=2).max() <= bound.l2_squared


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", MECHANISMS)
@pytest.mark.parametrize("epsilon", [0.05, 100])
def test_intervals_cover_in_each_period_and_in_their_total(mechanism, epsilon):
    metric = make_metric("table", fields=FIELDS, mechanism=mechanism, epsilon=1)
    breakdown, rng = Breakdown(by=("theme",)), np.random.default_rng(1)
    request = Request(
        metric, None, day(1), day(2), loss(epsilon), interval="day", breakdown=breakdown
    )
    statistic = summed(metric, breakdown)
    noise = calibrate_noise(statistic.sensitivity, request.loss)
    everyone, scores = Population([{"os": "a", "theme": "x"}], [1]), []
    for run in range(40):
        drawn = {}
        for index, part in enumerate(request.parts):
            reports = b"".join(Simulation(metric, everyone, 2000, 2 * run + index).batches())
            exact = np.array([*statistic.measure(counters_of(metric, reports)), 2000])
            noisy = (exact + rng.laplace(0, noise.scale, len(exact))).round().astype(int)
            drawn[part] = as_drawn(request, noise, noisy.tolist())
        whole = divided_figures(request, drawn, lambda last: True, day(30))
        for part, devices in ((whole, 4000), *((it, 2000) for it in whole["series"])):
            for row in part["estimates"]:
                true = devices * (row["value"] == {"theme": "x"})
                scores.append(
                    ((row["unbiased"] - true) / row["stderr"], row["low"] <= true <= row["high"])
                )
    errors, covered = np.array(scores).T
    assert 0.8 < errors.std() < 1.15
    assert covered.mean() > 0.92


def test_groups_cost_once_and_separate_releases_add_up(store):
    metric = make_metric("boolean", epsilon=8, segments=["a", "b"])
    for on, segment in itertools.product((1, 2), "ab"):
        fill(store, metric, {segment == "a": 1}, 1000 * on, on, segment)
    asked = {"days": (1, 2), "budget": loss(3)}
    each = release(store, metric, segments=("a", "b"), grouped=True, interval="day", **asked)
    assert [it["segment"] for it in each["segments"]] == ["a", "b"]
    periods = [period["reports"] for it in each["segments"] for period in it["series"]]
    assert periods == pytest.approx([1000, 2000] * 2, abs=100)  # fails once in 10^10
    assert each["reports"] == sum(periods) == sum(it["reports"] for it in each["series"])
    assert (
        release(store, metric, segments=("b", "a", "a"), grouped=True, interval="day", **asked)
        == each
    )
    one = release(store, metric, segments=("a",), **asked)
    assert one["estimates"][0]["value"] is True
    assert one["reports"] == pytest.approx(3000, abs=100)
    assert each["privacy"]["sensitivity"] == 2 * one["privacy"]["sensitivity"]
    release(store, metric, segments=("b",), **asked)
    with pytest.raises(BudgetSpent):
        release(store, metric, interval="day", **asked)


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({"breakdown": Breakdown(by=("os",))}, "apply to tables"),
        ({"top": 1, "interval": "day"}, "no by, where, interval or group"),
        ({"interval": "day", "days": (1, 30)}, "ask for a longer interval"),
    ],
)
def test_what_cannot_be_divided_is_refused(store, asked, cause):
    metric = make_metric("category", values=list(map(str, range(2000))), epsilon=8)
    with pytest.raises(InputError, match=cause):
        release(store, metric, budget=loss(0), **asked)


def test_the_command_publishes_groups_in_every_format(tmp_path, monkeypatch):
    entry = """[metrics.m]
    type = "table"
    fields = { os = ["a", "<b>"], theme = ["x", "y"] }
    segments = ["beta"]
    epsilon = 8
    publish_epsilon = 1
    """
    monkeypatch.setenv("DENIABLE_TOKEN", TOKEN)
    with Service(tmp_path, entry) as service:
        fill(service.store, service.metrics["m"], {None: 1}, 1000)
        base = ["publish", "notes", "m", "--url", f"http://127.0.0.1:{service.port}"]
        asked = "--epsilon 1 --from 2030-06-01 --to 2030-06-09 --by os --where theme=x"
        asked += " --interval week --group segment --format"
        shown = {
            style: invoke(*base, *asked.split(), style)
            for style in ("json", "csv", "html", "table")
        }
        assert {it.returncode for it in shown.values()} == {0}
        assert json.loads(shown["json"].stdout)["asked"]["segments"] == ["", "beta"]
        rows = list(csv.DictReader(io.StringIO(shown["csv"].stdout)))
        assert [(row["segment"], row["from"], row["os"]) for row in rows if row["os"] == "a"] == [
            (segment, first, "a")
            for segment in ("", "beta")
            for first in ("2030-06-01", "2030-06-03")
        ]
        assert "Segment beta, 2030-06-03 to 2030-06-09" in shown["html"].stdout
        assert "only theme x" in shown["html"].stdout
        assert "<b>" not in shown["html"].stdout
        assert "Segment beta" in shown["table"].stdout
        assert '"interval": "week"' in invoke(*base, "--ledger").stdout
