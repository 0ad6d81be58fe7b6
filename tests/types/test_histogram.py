"""Histograms and their quantiles."""

import msgspec
import numpy as np
import pytest

from deniable_aggregator import Tally
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.mechanisms import estimator_for
from deniable_aggregator.model.counters import Counters
from deniable_aggregator.model.frequencies import Frequencies
from deniable_aggregator.model.population import Population
from deniable_aggregator.statistics.quantiles import counts_below, quantiles
from support.manifests import make_metric
from support.outside import reference
from support.quantities import coverage, document, read_table
from tests.mechanisms.harness import exact_distribution


def exact(edges, counts, *levels):
    found = Frequencies(np.array(counts, float), np.zeros(len(counts)))
    return msgspec.to_builtins(list(quantiles(edges, found, sum(counts), levels).values()))


def simulated(metric, values, weights, devices, seed=1):
    population = Population(list(values), list(weights))
    return Simulation(metric, population, devices, seed).tally().estimate().to_dict()


def test_exact_counts_interpolate_within_the_bin():
    quarter, half = exact([0, 10, 30], [0, 40, 60, 0], 0.25, 0.5)
    assert (quarter["estimate"], quarter["low"], quarter["high"]) == (6.25, 0, 10)
    assert (half["low"], half["high"], half["outside"]) == (10, 30, None)
    assert half["interpolated"] == pytest.approx({"low": 10 + 20 / 6, "high": 10 + 20 / 6})


def test_a_quantile_past_the_edges_has_an_open_end():
    below, above = exact([0, 10], [30, 40, 30], 0.1, 0.9)
    keys = ("estimate", "low", "high", "outside")
    assert [below[key] for key in keys] == [0, None, 0, "below"]
    assert [above[key] for key in keys] == [10, 10, None, "above"]


@pytest.mark.parametrize("mechanism", ["rr", "subset", "rappor", "d_bit_flip"])
def test_rows_keep_their_order_and_a_note_explains_an_open_end(mechanism):
    metric = make_metric("histogram", edges=[0, 10, 20], epsilon=2, mechanism=mechanism)
    found = simulated(metric, [-5, 5, 15, 1e9], [0, 1, 6, 3], 20_000)
    assert [(row["value"], row["edges"]) for row in found["estimates"]] == [
        ("< 0", [None, 0]),
        ("[0, 10)", [0, 10]),
        ("[10, 20)", [10, 20]),
        (">= 20", [20, None]),
    ]
    assert found["quantiles"]["0.5"]["estimate"] == pytest.approx(10 + 10 * 4 / 6, abs=1)
    assert "above it: 0.75, 0.9, 0.95, 0.99" in found["notes"][0]


def test_no_reports_give_no_quantiles():
    found = Tally(make_metric("histogram", edges=[0, 10], epsilon=2)).estimate().to_dict()
    median = found["quantiles"]["0.5"]
    assert (median["estimate"], median["low"], median["high"]) == (None, None, None)
    assert [row["count"] for row in found["estimates"]] == [0, 0, 0]


@pytest.mark.parametrize(
    "keys",
    [
        {"mechanism": "rr", "epsilon": 2},
        {"mechanism": "subset", "epsilon": 0.5},
        {"mechanism": "rappor", "parameters": {"f": 0, "p": 0.25, "q": 0.875}},
        {"mechanism": "d_bit_flip", "epsilon": 2, "parameters": {"bits": 2}},
    ],
    ids=lambda keys: keys["mechanism"],
)
def test_the_error_of_a_run_of_bins_is_the_real_randomizers(keys):
    """Against the covariance of every report that each bin's devices can send."""
    metric = make_metric("histogram", edges=[1, 2, 3, 4], **keys)
    estimator, holders = estimator_for(metric.mechanism), np.array([50, 700, 0, 200, 50])
    covariance = np.zeros((5, 5))
    for value, count in enumerate(holders):
        for report, probability in exact_distribution(metric, value).items():
            counters = Counters(*estimator.shape)
            estimator.add(counters, estimator.parse(report))
            error = estimator.frequencies(counters, ()).unbiased - np.eye(5)[value]
            covariance += count * float(probability) * np.outer(error, error)
    stderr, fixed_total = np.sqrt(covariance.diagonal()), keys["mechanism"] in ("rr", "subset")

    def below(counts):
        return counts_below(Frequencies(counts, stderr), 1000, fixed_total=fixed_total)

    counts, variance, rise_variance = below(holders)
    assert counts == pytest.approx(np.cumsum(holders)[:-1])
    slopes = np.array([below(holders + nudge)[0] - counts for nudge in np.eye(5)])
    assert variance == pytest.approx((slopes.T @ covariance @ slopes).diagonal())
    rises = np.diff(slopes)
    assert rise_variance == pytest.approx((rises.T @ covariance @ rises).diagonal())


def test_intervals_cover():
    """Outside 93% to 97% of 2,000 trials is a false alarm once in 25,000 seeds."""
    metric = make_metric("histogram", edges=list(range(0, 60, 10)), epsilon=2, mechanism="rr")
    holders = np.array([0, 1000, 5000, 8000, 5000, 1000, 0])
    rng, odds = np.random.default_rng(1), np.exp(2)
    rates = (1 + (odds - 1) * np.eye(7)) / (odds + 6)
    estimator, trials = estimator_for(metric.mechanism), []
    counters = Counters(1, 7)
    counters.make_room(holders.sum(keepdims=True))
    for cells in rng.multinomial(holders, rates, (2000, 7)).sum(axis=1):
        counters.cells[0] = cells
        found = estimator.frequencies(counters, ())
        levels = quantiles(metric.domain.edges, found, 20_000, (0.5, 0.9), fixed_total=True)
        trials.append(msgspec.to_builtins(levels))
    for level, evenly, bin_ in (("0.5", 25, (20, 30)), ("0.9", 38, (30, 40))):
        found = [trial[level] for trial in trials]
        assert 0.93 <= coverage([each["interpolated"] for each in found], evenly) <= 0.97
        assert min(coverage(found, anywhere) for anywhere in bin_) >= 0.95


def test_even_wild_counters_give_ends_in_order():
    metric = make_metric("histogram", edges=[0.1, 0.2, 0.3, 7], epsilon=1, mechanism="rr")
    for cells in np.random.default_rng(1).multinomial(60, [0.2] * 5, 100):
        for found in document(metric, [cells], [60])["quantiles"].values():
            inner = found["interpolated"]
            ends = [found["low"], inner["low"], found["estimate"], inner["high"], found["high"]]
            known = [end for end in ends if end is not None]
            assert known == sorted(known)


def test_the_quantiles_of_a_million_flights():
    """One run, within three times the errors that the benchmark holds over many."""
    metric = make_metric("histogram", edges={"min": 0, "max": 700, "bins": 70}, epsilon=2)
    found = simulated(metric, *read_table(reference("data/flight_minutes.csv")), 10**6)
    for level, truth, error in (("0.5", 129, 1.5), ("0.9", 319, 2.2)):
        quantile = found["quantiles"][level]
        assert quantile["estimate"] == pytest.approx(truth, abs=3 * error)
        assert truth - 30 <= quantile["low"] <= truth <= quantile["high"] <= truth + 30
