"""A few seeded runs of benchmarks/calibration_shown.py, and the fault that it was written for."""

from collections import defaultdict

import numpy as np
import pytest

from benchmarks.calibration_shown import CASES, errors, ratio
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.breakdown import Breakdown
from deniable_aggregator.model.population import Population
from deniable_aggregator.types import type_of
from deniable_shared.catalog import TYPES
from support.manifests import make_metric
from support.outside import reference

# How often a bound would fail a sound figure, if the seeds were changed, is under one in 1,000.
Z = 3.3


def test_every_type_that_denoises_has_a_case():
    means = {"number": {"min": 0, "max": 1}, "vector": {"size": 2, "norm": 1}}
    assert all(type_of(make_metric(it, epsilon=1, **means[it])).of == "mean" for it in means)
    assert {case.keys["type"] for case in CASES.values()} == set(TYPES) - set(means)


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
@pytest.mark.long
def test_the_figure_shown_has_no_more_error_than_the_unbiased_one(name):
    case = CASES[name]
    for rows, pairs in errors(case, reference(f"data/{case.table}.csv"), runs=2).items():
        # Beyond a margin of 5%, each row's excess in squared error must look like chance.
        excess = pairs[:, 0] ** 2 - (1.05 * pairs[:, 1]) ** 2
        assert excess.sum() <= Z * np.sqrt((excess**2).sum()), (rows, ratio(pairs))
        assert ratio(pairs) < 1.5, rows


@pytest.mark.parametrize(
    ("kind", "keys"), [("location", {"precision": 2}), ("hierarchy", {"levels": ["a", "b"]})]
)
def test_a_node_that_stands_out_is_not_given_what_its_small_siblings_hold(kind, keys):
    metric, runs = make_metric(kind, epsilon=4, **keys), 4
    # One parent has a large child and 31 that noise hides. The children of the others are empty.
    if metric.type == "location":
        family = [(2 + 5.625 * (n // 4), 5 + 11.25 * (n % 4)) for n in range(32)]
        others, listed = [(lat, lon) for lat in (-60, -20) for lon in range(-170, 180, 45)], None
    else:
        family = [["a", str(n)] for n in range(32)]
        others = [[f"b{n}", "0"] for n in range(16)]
        listed = [(top, str(n)) for top in ("a", *dict(others)) for n in range(32)]
    people = Population([*family, *others], [3000] + [70] * 31 + [3000] * 16)
    scores = defaultdict(list)
    for seed in range(runs):
        simulation = Simulation(metric, people, 53_000, seed)
        answer = simulation.tally().estimate(listed, level=2).to_dict()
        for row in simulation.with_truth(answer, Breakdown(listed, level=2))["estimates"]:
            scores["".join(row["value"])].append((row["count"] - row["true"]) / row["stderr"])
    large = scores["".join(metric.domain.path(family[0]))]
    assert len(large) == runs
    assert abs(np.mean(large)) < Z / runs**0.5
