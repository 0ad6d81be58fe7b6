"""RAPPOR's decoder: its accuracy, the honesty of its intervals, and its edge cases."""

import json

import numpy as np
import pytest

from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.mechanisms import estimator_for
from deniable_aggregator.mechanisms.rappor import regression
from deniable_aggregator.mechanisms.rappor.decoding import decode_listed
from deniable_aggregator.mechanisms.rappor.estimator import candidate_bits
from deniable_aggregator.mechanisms.rappor.readings import Channel
from deniable_aggregator.model.counters import Counters
from deniable_aggregator.model.population import Population
from deniable_shared.errors import InputError
from deniable_shared.mechanisms.rappor import bloom_bits
from support.manifests import make_metric
from support.outside import reference
from support.rappor import PAPER, covered, draw_counters, rappor, trial, zipf

MILLION = 10**6


def test_bloom_bits_are_those_of_googles_client():
    for vector in json.loads(reference("rappor/bloom_vectors.json").read_text("utf-8")):
        value, cohort = vector["value"].encode(), vector["cohort"]
        sizes = vector["num_bits"], vector["num_hashes"]
        assert bloom_bits(value, cohort, *sizes) == vector["bits"]
        assert candidate_bits([value], np.array([cohort]), *sizes).tolist() == [[vector["bits"]]]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parameters", "holders", "options"),
    [
        (PAPER, zipf(900, MILLION), {}),
        (PAPER, [MILLION] + [0] * 199, {}),
        ({"epsilon": 8, "cohorts": 16}, zipf(203, MILLION, 1.5), {"listed": slice(3, None)}),
        ({"epsilon": 16, "cohorts": 16}, zipf(200, MILLION), {}),
        ({"epsilon": 4, "cohorts": 16}, zipf(200, MILLION), {"days": 14}),
        ({"epsilon": 8, "cohorts": 16}, zipf(200, 300), {}),
        (PAPER, zipf(10_000, MILLION), {}),
    ],
    ids=["crowded", "all-or-none", "unlisted", "sampling", "days", "few", "inseparable"],
)
def test_intervals_cover_the_true_counts(parameters, holders, options):
    # Over 3,000 intervals, two points are five standard errors of the coverage.
    rng, mechanism = np.random.default_rng(1), rappor(**parameters)
    runs = [trial(mechanism, holders, rng, **options) for _ in range(-(-3000 // len(holders)))]
    assert 0.93 <= np.mean([covered(*run) for run in runs]) <= 0.97
    for truth, found in runs:
        assert found.count.min() >= 0
        assert found.count.sum() <= 1.000001 * sum(holders) * options.get("days", 1)
        assert np.sum((found.count - truth) ** 2) < 1.05 * np.sum((found.unbiased - truth) ** 2)


@pytest.mark.slow
@pytest.mark.parametrize("holders", [[MILLION, 0], [600_000, 300_000, 100_000]])
def test_the_heaviest_value_has_an_honest_error(holders):
    # The root mean square of 100 standard normal errors has a standard error of 0.07.
    rng, mechanism = np.random.default_rng(1), rappor(epsilon=12, cohorts=8, bits=32)
    runs = [trial(mechanism, holders, rng) for _ in range(100)]
    scores = np.array([(found.unbiased[0] - truth[0]) / found.stderr[0] for truth, found in runs])
    assert np.sqrt(np.mean(scores**2)) == pytest.approx(1, abs=0.28)
    assert abs(scores.mean()) < 4 / np.sqrt(100)


@pytest.mark.slow
@pytest.mark.parametrize(("bits", "cohorts"), [(128, 1), (8, 8)], ids=["one-cohort", "few-bits"])
@pytest.mark.long
def test_crowded_filters_have_honest_intervals_for_their_heaviest_values(bits, cohorts):
    # Over 400 intervals, four points are 3.7 standard errors of the coverage.
    rng, mechanism = np.random.default_rng(1), rappor(epsilon=8, bits=bits, cohorts=cohorts)
    runs = [trial(mechanism, zipf(300, MILLION), rng) for _ in range(40)]
    assert np.mean([covered(*run)[:10] for run in runs]) >= 0.91
    assert "widened" in runs[0][1].notes[1]
    # Wide is not useless: the heaviest value still stands out.
    assert np.mean([found.low[0] > 0 for _, found in runs]) > 0.9


def test_a_heavy_unlisted_string_costs_little_accuracy():
    rng, mechanism = np.random.default_rng(1), rappor(epsilon=8)
    rest = zipf(100, MILLION // 2)
    _, beside = trial(mechanism, [MILLION // 2, *rest], rng, slice(1, None))
    _, alone = trial(mechanism, [MILLION // 2, *rest], rng)
    assert np.median(beside.stderr) < 1.1 * np.median(alone.stderr)


@pytest.mark.parametrize("kind", [{"type": "boolean"}, {"type": "string"}], ids=["listed", "bloom"])
def test_repeats_inflate_only_the_permanent_noise(kind):
    def growth(**noise):
        metric = make_metric(**kind, mechanism="rappor", parameters=noise)
        counters = Simulation(metric, Population(["a"], [1]), 20_000, 1).tally()._counters
        estimator = estimator_for(metric.mechanism)
        once, often = (estimator.frequencies(counters, [b"a"], days) for days in (1, 9))
        return often.stderr[0] / once.stderr[0]

    assert growth(f=0, p=0.25, q=0.75) == pytest.approx(1, abs=0.05)
    assert growth(f=0.5, p=0, q=1) == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("f", "p", "q", "devices", "most"),
    [(0.5, 0.5, 0.75, 2000, 0.97), (0.5, 0.75, 0.25, 2000, 0.97), (0.01, 0.01, 0.99, 20, 1)],
    ids=["paper", "inverted", "few"],
)
@pytest.mark.parametrize("share", [0, 0.3, 1])
def test_listed_values_repeated_for_days_have_honest_errors(f, p, q, devices, most, share):
    # Each entry is a run of its own. Two points are thirteen standard errors of the coverage, and
    # the limit on false alarms is six standard errors above its rate.
    rng, runs, days, holders = np.random.default_rng(1), 20_000, 14, round(share * devices)
    kept = rng.binomial(holders, 1 - f / 2, runs) + rng.binomial(devices - holders, f / 2, runs)
    ones = rng.binomial(kept * days, q) + rng.binomial((devices - kept) * days, p)
    found = decode_listed(ones.astype(float), devices * days, Channel.of(f, p, q, days))
    true = holders * days
    assert 0.93 <= np.mean((found.low <= true) & (true <= found.high)) <= most
    if not holders:
        assert np.mean(found.p_values <= 0.001) <= 0.0023


@pytest.mark.slow
def test_ten_thousand_candidates_are_decoded_and_the_answer_says_what_it_lacks():
    truth, found = trial(rappor(**PAPER), zipf(10_000, MILLION), np.random.default_rng(2))
    assert "No unbiased estimate exists for 10,000 of the 10,000" in found.notes[0]
    # Least squares on ten candidates alone has a standard error of 2,800 here.
    assert np.abs(found.unbiased - truth)[:10].max() < 4 * 3000
    assert np.abs(found.count - truth)[:4].max() < 4 * 3000
    assert (found.high - found.low).max() < 4 * 3300


def test_iteration_agrees_with_inversion(monkeypatch):
    def decode():
        return trial(rappor(**PAPER), zipf(700, MILLION), np.random.default_rng(1))[1]

    inverted = decode()
    monkeypatch.setattr(regression, "_MAX_DENSE", 0)
    iterated = decode()
    assert iterated.unbiased == pytest.approx(inverted.unbiased, abs=1)
    assert iterated.stderr == pytest.approx(inverted.stderr, rel=0.1)


def test_the_answer_is_the_same_on_every_run_and_in_any_order():
    mechanism, strings = rappor(**PAPER), [b"%d" % number for number in range(100)]
    counters = draw_counters(mechanism, strings, zipf(100, MILLION), np.random.default_rng(1))
    forward, backward = (
        estimator_for(mechanism).frequencies(counters, strings[::step]) for step in (1, -1)
    )
    assert forward.count.tolist() == backward.count[::-1].tolist()
    assert forward.unbiased.tolist() == backward.unbiased[::-1].tolist()


def test_candidates_with_the_same_bits_share_their_count():
    mechanism = rappor(epsilon=4, bits=16, hashes=1, cohorts=1)
    strings = [b"%d" % number for number in range(200)]
    lookalikes = [each for each in strings if mechanism.set_bits(each, 0) == [0]][:2]
    counters = draw_counters(mechanism, lookalikes, [100_000, 0], np.random.default_rng(1))
    found = estimator_for(mechanism).frequencies(counters, lookalikes)
    assert found.count == pytest.approx([50_000] * 2, rel=0.02)
    assert found.low.max() <= 0
    assert found.high.min() > 99_000
    assert "same bits" in found.notes[-1]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("candidates", [0, 1, 60])
@pytest.mark.parametrize("shape", [(2, 1, 1), (2, 2, 1), (3, 2, 4), (256, 16, 2)])
def test_any_counters_give_finite_figures(shape, candidates):
    mechanism = rappor(epsilon=20, **dict(zip(("bits", "hashes", "cohorts"), shape, strict=True)))
    strings = [b"%d" % number for number in range(candidates)]
    for reports, ones in ((1, 0), (1, 1), (10**12, 0), (10**12, 10**12)):
        counters = Counters(mechanism.cohorts, mechanism.bits)
        counters.make_room(np.array([reports]))
        counters.cells[0, ::2] = ones
        found = estimator_for(mechanism).frequencies(counters, strings)
        for figures in (found.unbiased, found.stderr, found.count, found.low, found.high):
            assert figures is None or (len(figures) == candidates and np.isfinite(figures).all())


def test_too_many_candidates_are_refused_before_any_work():
    mechanism = rappor(epsilon=4, cohorts=1024)
    with pytest.raises(InputError, match="limit of 5,859"):
        estimator_for(mechanism).frequencies(Counters(1024, 128), [b"a"] * 6000)
