"""The audit reaches the true loss, catches planted faults and raises no false alarm."""

import json
import random

import numpy as np
import pytest
from click.testing import CliRunner

from deniable._privacy import randomizers
from deniable._randomness import SYSTEM
from deniable_aggregator.cli.audit import command
from deniable_aggregator.lab.audit import bounds, devices
from deniable_aggregator.lab.audit.attack import audit
from deniable_aggregator.lab.mechanisms import LAB_MECHANISMS, simulator
from deniable_shared.catalog import TYPES
from deniable_shared.hashing import hash_value, position
from deniable_shared.probability import ONE
from support.manifests import make_metric, write_manifest
from support.processes import run
from support.settings import HISTOGRAM, MECHANISMS, NUMBER, SETTINGS, category, string

each_setting = pytest.mark.parametrize("name", SETTINGS)


@pytest.fixture(autouse=True)
def _seeded(monkeypatch):
    source = random.Random(1).randbytes
    monkeypatch.setattr(SYSTEM, "read", source)
    monkeypatch.setattr(devices, "os", type("Seeded", (), {"urandom": source}))


def simulators(seed):
    """Devices with the real ones' distribution, as the mechanisms' harness shows, but faster."""
    rng = np.random.default_rng(seed)

    def draw(metric, value, count, repeats):
        held = np.zeros(count, np.intp)
        reports = simulator(metric.mechanism.name)(metric.mechanism, [value], held, rng)
        return np.repeat(reports, repeats, axis=0)

    return draw


def plant(monkeypatch, fault):
    """Run `fault(real randomizer, mechanism, value, noise, secret)` in the randomizer's place."""
    real = randomizers.randomizer
    monkeypatch.setattr(
        randomizers, "randomizer", lambda name: lambda *given: fault(real(name), *given)
    )


def test_every_mechanism_and_type_can_be_audited():
    metrics = [make_metric(**keys, epsilon=2) for keys in SETTINGS.values()]
    assert {metric.mechanism.name for metric in metrics} == set(LAB_MECHANISMS) == MECHANISMS
    assert {metric.type for metric in metrics} == set(TYPES)


@pytest.mark.slow
@each_setting
@pytest.mark.long
def test_the_bound_reaches_nine_tenths_of_the_loss(name):
    metric = make_metric(**SETTINGS[name], epsilon=2)
    assert 1.8 <= audit(metric, 300_000, 1e-6, simulators(1))[0].bound <= 2


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in SETTINGS if name != "rr-4096"])
def test_the_real_randomizers_pass(name):
    metric = make_metric(**SETTINGS[name], epsilon=2)
    findings = audit(metric, 1500)
    assert len(findings) == 1 + metric.mechanism.fixed_answers
    assert not any(finding.refuted for finding in findings)
    assert findings[0].bound > 0


def test_false_alarms_are_no_commoner_than_promised():
    metric = make_metric(**category(5), epsilon=1, mechanism="rr")
    alarms = sum(audit(metric, 2000, 0.5, simulators(seed))[0].refuted for seed in range(60))
    assert 0 < alarms <= 30


def test_confidence_limits_are_exact():
    assert bounds.chance_at_most(0, 1000, 1e-6) == pytest.approx(1 - 1e-6 ** (1 / 1000))
    assert bounds.chance_at_least(1000, 1000, 1e-6) == pytest.approx(1e-6 ** (1 / 1000))
    assert (bounds.chance_at_least(0, 9, 0.1), bounds.chance_at_most(9, 9, 0.1)) == (0, 1)


def never_clears_its_bits(real, mechanism, value, noise, secret):
    report = real(mechanism, value, noise, secret)
    row = int.from_bytes(report[:2])
    if mechanism.name == "cms":
        places = [position(hash_value(value), row, mechanism.width)]
    else:
        places = mechanism.set_bits(value, row)
    bits = int.from_bytes(report[2:], "little") | sum(1 << place for place in set(places))
    return report[:2] + bits.to_bytes(len(report) - 2, "little")


def lie_can_be_the_truth(real, mechanism, index, noise, secret):
    sent = index if noise.chance(mechanism.keep) else noise.below(mechanism.size)
    return sent.to_bytes(mechanism.report_size)


def half_the_noise(real, mechanism, value, noise, secret):
    changes = {
        name: getattr(mechanism, name) // 2
        for name in ("flip", "gamma", "p", "onward")
        if hasattr(mechanism, name)
    }
    for name in {"keep", "q"} & vars(mechanism).keys():
        changes[name] = (ONE + getattr(mechanism, name)) // 2
    broken = object.__new__(type(mechanism))  # its constructor would refuse these thresholds
    vars(broken).update(vars(mechanism), **changes)
    return real(broken, value, noise, secret)


def row_gives_the_value_away(real, mechanism, value, noise, secret):
    while (report := real(mechanism, value, noise, secret))[1] % 2 != bool(value):
        pass
    return report


def size_depends_on_the_value(real, mechanism, value, noise, secret):
    return real(mechanism, value, noise, secret) + bytes(len(value) > 10)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "keys", "samples"),
    [
        (never_clears_its_bits, SETTINGS["cms-apple"], 3000),
        (never_clears_its_bits, string("rappor"), 3000),
        (lie_can_be_the_truth, {"type": "boolean"}, 5000),
        (lie_can_be_the_truth, category(20, mechanism="rr"), 15_000),
        (row_gives_the_value_away, string("hcms"), 1000),
        (size_depends_on_the_value, string("ring"), 1000),
        *(
            (half_the_noise, SETTINGS[name], 3000)
            for name in SETTINGS
            if name not in ("rr-4096", "d_bit_flip-4", "table", "histogram", "subset-list")
        ),
    ],
    ids=lambda given: (
        getattr(given, "__name__", None)
        or (isinstance(given, dict) and given.get("mechanism"))
        or ""
    ),
)
def test_a_planted_fault_is_caught(monkeypatch, fault, keys, samples):
    plant(monkeypatch, fault)
    assert audit(make_metric(**keys, epsilon=2), samples)[0].refuted


@pytest.mark.slow
@pytest.mark.parametrize(
    "keys",
    [
        string("rappor", bits=16, hashes=1),
        {**NUMBER, "mechanism": "one_bit_mean"},
        {**HISTOGRAM, "mechanism": "d_bit_flip"},
    ],
    ids=lambda keys: keys["mechanism"],
)
def test_a_permanent_answer_that_is_drawn_anew_is_caught(monkeypatch, keys):
    plant(monkeypatch, lambda real, *given: real(*given[:3], given[2].read(32)))
    one, permanent = audit(make_metric(**keys, epsilon=2, permanent_epsilon=2), 8000)
    assert (one.refuted, permanent.refuted) == (False, True)


def test_a_number_that_is_not_clamped_is_caught(monkeypatch):
    metric = make_metric(**NUMBER, epsilon=2, mechanism="laplace")
    monkeypatch.setattr(metric.domain, "clamp", float)
    assert audit(metric, 2000)[0].refuted


METRICS = """
[metrics.dark]
type = "boolean"
epsilon = 1

[metrics.word]
type = "string"
epsilon = 2
"""


@pytest.mark.slow
def test_the_command_prints_each_bound_beside_its_claim(tmp_path):
    done = run("audit", write_manifest(tmp_path, METRICS), "--samples", 10_000, "--format", "json")
    assert done.returncode == 0, done.stderr
    dark, word = json.loads(done.stdout)["findings"]
    assert (dark["metric"], dark["claimed"], word["claimed"]) == ("dark", 1, 2)
    assert 0.7 < dark["bound"] <= 1 < word["bound"] <= 2


def test_the_command_exits_1_on_a_refuted_claim(tmp_path, monkeypatch):
    plant(monkeypatch, half_the_noise)
    manifest = str(write_manifest(tmp_path, METRICS))
    done = CliRunner().invoke(command, [manifest, "dark", "--samples", "5000"])
    assert done.exit_code == 1
    assert "epsilon claimed 1, measured at least 1." in done.stdout
    assert "A claim is REFUTED" in done.stdout
