"""A few seeded runs of benchmarks/calibration.py, pooled over every type and mechanism."""

from collections import defaultdict

import numpy as np
import pytest
from scipy import stats

from benchmarks.calibration import CASES, calibrate
from benchmarks.calibration_merged import UPGRADES, calibrate_upgrades
from deniable_shared.catalog import TYPES, mechanisms_for
from deniable_shared.manifest import parse_manifest

pytestmark = pytest.mark.slow

# How often a bound would fail a calibrated aggregator, if the seed were changed.
FALSE_ALARM = 0.001
AT_MOST = ("false alarm", "absent among significant")


def test_every_type_and_mechanism_has_a_case():
    metrics = [
        parse_manifest(f'version = 1\napp = "a"\n[metrics.m]\n{case.keys}').metrics["m"]
        for case in CASES.values()
    ]
    assert {metric.type for metric in metrics} == set(TYPES)
    offered = {name for metric in metrics for name in mechanisms_for(metric.domain)}
    assert {metric.mechanism.name for metric in metrics} == offered


@pytest.mark.parametrize(
    ("days", "steady", "every"),
    [
        (1, False, 1),
        pytest.param(1, True, 1, marks=pytest.mark.long),
        pytest.param(28, False, 8, marks=pytest.mark.long),
        pytest.param(28, True, 5, marks=pytest.mark.long),
    ],
)
def test_answers_keep_their_error_rates(days, steady, every):
    trials = [(case, days, steady, 1) for case in list(CASES.values())[::every]]
    pooled = defaultdict(list)
    for scores in calibrate(trials, seed=days + steady):
        for name, each in scores.items():
            pooled[name] += each
    assert len(pooled) == 9
    # A run's scores are not independent, so the tolerance counts each run once.
    count = len(trials)
    for name, scores in pooled.items():
        failures = np.mean(scores) if name.startswith(AT_MOST) else 1 - np.mean(scores)
        rate = 0.01 if name == "planted change found" else 0.05
        assert failures <= stats.binom(count, rate).isf(FALSE_ALARM) / count, name


def test_merged_answers_keep_their_error_rates():
    names = [name for name in UPGRADES if any(it in name for it in ("added", "range", "cut"))]
    pooled = defaultdict(list)
    for scores in calibrate_upgrades([(UPGRADES[name], 1, False, 2) for name in names]):
        for name, each in scores.items():
            pooled[name] += each
    assert any(pooled.pop("cutting is told"))
    assert {"added values' shares cover", "cut sets' bounds cover"} <= pooled.keys()
    for name, scores in pooled.items():
        failures = np.sum(scores) if name.startswith(AT_MOST) else len(scores) - np.sum(scores)
        assert failures <= stats.binom(len(scores), 0.05).isf(FALSE_ALARM), name
