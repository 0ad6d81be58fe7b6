"""`plan` predicts what `simulate` finds, solves for each unknown, and prints a valid entry."""

import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from deniable_aggregator.cli.plan import command
from deniable_aggregator.lab.plan.forecast import forecast, stderr
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.mechanisms import estimator_for
from deniable_aggregator.model.population import Population
from deniable_aggregator.statistics.crowd import Crowd, Outlook
from deniable_shared.catalog import mechanisms_for
from deniable_shared.domains.base import FiniteDomain
from deniable_shared.manifest import parse_manifest
from support.manifests import make_metric, write_manifest
from support.processes import run
from support.settings import HISTOGRAM, MECHANISMS, NUMBER, SETTINGS, TABLE, category, string

# The root mean square of this many independent normal errors is 10% off at 4.5 standard errors.
ERRORS = 1000


def simulate(metric, population, devices, seed):
    simulation = Simulation(metric, population, devices, seed)
    return simulation.with_truth(simulation.tally().estimate(simulation.candidates()).to_dict())


def root_mean_square(numbers):
    return math.sqrt(np.mean(np.square(numbers)))


def invoke(arguments, *before):
    return CliRunner().invoke(
        command, [*map(str, before), *arguments.split()], standalone_mode=False
    )


def plan(arguments, *before):
    done = invoke(f"{arguments} --format json", *before)
    assert done.exception is None
    return json.loads(done.stdout)


def load(entry):
    (metric,) = parse_manifest(f'version = 1\napp = "a"\n{entry}').metrics.values()
    return metric


def test_every_mechanism_can_be_planned():
    metrics = [make_metric(**keys, epsilon=2) for keys in SETTINGS.values()]
    assert {metric.mechanism.name for metric in metrics} == MECHANISMS
    assert all(stderr(metric, 1000, Outlook(Crowd.zipf(10), 0.1)) > 0 for metric in metrics)


MANY_BINS = {"type": "histogram", "edges": {"min": 0, "max": 98, "bins": 98}}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "epsilon", "devices"),
    [
        (category(99, mechanism="rr"), 4, 5000),
        (category(99, mechanism="subset"), 1, 2000),
        (category(99, mechanism="rappor"), 2, 2000),
        ({**MANY_BINS, "mechanism": "d_bit_flip", "parameters": {"bits": 7}}, 6, 5000),
        (string("ring"), 4, 100_000),
        (string("ring", width=1024), 4, 400_000),
        (string("ring", width=4096), 9, 100_000),
        (string("cms", rows=64, width=64), 4, 100_000),
        (string("hcms", rows=64, width=256), 4, 200_000),
        (string("rappor", cohorts=16), 8, 100_000),
        (string("rappor", cohorts=8, bits=64), 4, 100_000),
    ],
    ids=lambda given: given["mechanism"] if isinstance(given, dict) else "",
)
def test_the_error_of_a_share_is_predicted_within_a_tenth(keys, epsilon, devices):
    metric = make_metric(**keys, epsilon=epsilon)
    size = metric.domain.size if isinstance(metric.domain, FiniteDomain) else ERRORS
    crowd = Crowd.zipf(size)
    values = [n - 0.5 if metric.type == "histogram" else f"v{n}" for n in range(size)]
    seen = [
        simulate(metric, Population(values, crowd.shares), devices, seed)
        for seed in range(ERRORS // size)
    ]
    scores = [
        (row["unbiased"] - row["true"])
        / devices
        / stderr(metric, devices, Outlook(crowd, row["true"] / devices))
        for each in seen
        for row in each["estimates"]
    ]
    assert root_mean_square(scores) == pytest.approx(1, rel=0.1)
    predicted = forecast(metric, devices, Outlook(crowd, 1 / size))
    if metric.type != "histogram":
        assert predicted["detectable_share"] == pytest.approx(seen[0]["detectable_share"], rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize("mechanism", ["hybrid", "laplace", "one_bit_mean"])
def test_the_error_of_a_mean_is_predicted_within_a_tenth(mechanism):
    metric = make_metric(**NUMBER, epsilon=2, mechanism=mechanism)
    means = [
        simulate(metric, Population([15, 25], [1, 1]), 200, seed)["mean"] for seed in range(ERRORS)
    ]
    errors = [mean["estimate"] - mean["true"] for mean in means]
    predicted = forecast(metric, 200, Outlook(Crowd.zipf(1), 0.5))["stderr"]
    assert predicted == pytest.approx(root_mean_square(errors), rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "values", "summed"),
    [
        (TABLE, [{"os": "a", "plan": "s"}, {"os": "b", "plan": "t"}], range(8)),
        ({**HISTOGRAM, "mechanism": "d_bit_flip"}, [5, 70], range(6)),
    ],
    ids=["table", "histogram"],
)
def test_the_error_of_a_sum_of_cells_is_predicted_within_a_tenth(keys, values, summed):
    metric, errors = make_metric(**keys, epsilon=1), []
    estimator = estimator_for(metric.mechanism)
    for seed in range(ERRORS):
        simulation = Simulation(metric, Population(values, [1, 1]), 100, seed)
        found = estimator.frequencies(simulation.tally()._counters, [])
        errors.append(found.unbiased[summed].sum() - simulation.holders[0])
    predicted = forecast(metric, 100, Outlook(Crowd.zipf(1), 0))["sum_error"]
    assert predicted * 100 == pytest.approx(1.96 * root_mean_square(errors), rel=0.1)


def test_about_half_the_strings_at_the_rarest_share_are_discovered():
    metric = make_metric(epsilon=4, discover=True, max_bytes=8)
    rng, devices = np.random.default_rng(1), 1_000_000
    share = forecast(metric, devices, Outlook(Crowd.zipf(1000), 0))["detectable_share"]
    words = ["".join(map(chr, rng.integers(97, 123, 8))) for _ in range(201)]
    weights = [0.9 * share] * 100 + [1.1 * share] * 100 + [1 - 200 * share]
    seen = simulate(metric, Population(words, weights), devices, 1)
    assert seen["detectable_share"] == pytest.approx(share, rel=0.05)
    found = {row["value"] for row in seen["estimates"]}
    assert len(found & set(words[:100])) < 50 < len(found & set(words[100:200]))


@pytest.mark.slow
@pytest.mark.long
def test_half_the_long_strings_are_discovered_within_a_tenth_of_the_rarest_share():
    metric, crowd = make_metric(epsilon=4, discover=True, max_bytes=24), Crowd.zipf(1000)
    rng, devices, found = np.random.default_rng(1), 1_000_000, 0
    share = 1.1 * forecast(metric, devices, Outlook(crowd, 0, 24))["detectable_share"]
    for seed in range(2):
        words = ["".join(map(chr, rng.integers(97, 123, 24))) for _ in range(1025)]
        weights = [share] * 25 + list(crowd.shares * (1 - 25 * share))
        seen = simulate(metric, Population(words, weights), devices, seed)
        found += len({row["value"] for row in seen["estimates"]} & set(words[:25]))
    # Three standard errors under half of the 50 words.
    assert found >= 25 - 10


DRAFTS = {
    "boolean": "",
    "category": "--values 30",
    "string": "--values 200",
    "number": "--min -1 --max 0.5",
    "histogram": "--min 0 --max 60 --bins 6",
    "table": "--field os=3 --field plan.kind=free,paid",
    "hierarchy": "--levels 3 --values 200",
    "location": "--precision 4",
    "vector": "--size 300 --norm 2.5",
    "set": "--values 30 --max-items 3",
}


@pytest.mark.slow
@pytest.mark.parametrize(
    "draft",
    [*(f"{kind} {DRAFTS[kind]}" for kind in DRAFTS), "string --discover", "set --max-items 3"],
)
def test_each_unknown_is_solved_for_and_the_entry_loads(draft):
    first = plan(f"--type {draft} --devices 100k --epsilon 2")
    error = f"--error {first['error'] * 1.00001!r}"
    assert plan(f"--type {draft} --epsilon 2 {error}")["devices"] == 100_000
    assert plan(f"--type {draft} --devices 100,000 {error}")["epsilon"] == 2
    metric = load(first["manifest_entry"])
    assert (metric.mechanism.name, metric.epsilon) == (first["mechanism"], 2)
    assert metric.report_size == first["report_bytes"]
    assert {each["mechanism"] for each in first["mechanisms"]} == set(mechanisms_for(metric.domain))
    text = invoke(f"--type {draft} --devices 1e5 --epsilon 2").stdout
    assert load(text[text.index("# For the manifest") :]).fingerprint == metric.fingerprint


def test_the_two_coin_survey_has_its_textbook_error():
    found = plan(f"--type boolean --devices 10000 --epsilon {math.log(3)}")
    assert found["stderr"] == pytest.approx(math.sqrt(0.75 / 10_000), rel=1e-6)


@pytest.mark.parametrize("extra", ["", "--discover"])
def test_devices_are_found_for_the_rarest_share(extra):
    found = plan(f"--type string {extra} --epsilon 4 --rarest 0.1%")
    assert 0.00095 < found["detectable_share"] <= 0.001


def test_sketches_grow_with_the_population():
    small, large = (
        plan(f"--type string --values 200k --epsilon 8 --devices {n}") for n in ("1e4", "1e10")
    )
    counters = [
        {o["mechanism"]: o["counters"] for o in each["mechanisms"]} for each in (small, large)
    ]
    assert all(counters[0][name] < counters[1][name] for name in ("ring", "cms", "hcms"))
    assert load(large["manifest_entry"]).mechanism.width == large["parameters"]["width"]


@pytest.mark.slow
def test_shuffling_is_stated_with_its_assumptions():
    done = run("plan", "--type", "boolean", "--devices", "1e6", "--epsilon", 8)
    text = " ".join(done.stdout.split())
    assert "Shuffling alone gives epsilon 0.44" in text
    assert "only against someone who sees the totals" in text


METRICS = r"""
[metrics."app.model"]
type = "string"
description = "A \"model\"\u001b[2J 🎉"
candidates = "models.txt"
expires = 2999-01-01
mechanism = "rappor"
parameters = { bits = 16, hashes = 2, cohorts = 2, f = 0.5, p = 0.5, q = 0.75 }

[metrics.menu]
type = "category"
values = ["a b", "c"]
epsilon = 1
reports_per_day = 3
"""


@pytest.fixture
def manifest(tmp_path):
    (tmp_path / "models.txt").write_text("\n".join(f"m{number}" for number in range(50)))
    return write_manifest(tmp_path, METRICS)


def test_a_declared_metric_is_planned_as_it_stands_beside_a_better_way(manifest):
    found = plan("app.model --devices 1e6", manifest)
    assert (found["mechanism"], found["parameters"]["bits"]) == ("rappor", 16)
    assert "50 strings" in found["assumed"]
    assert "no unbiased estimate" in found["notes"][0]
    assert "as declared" in found["notes"][2]
    better = load(found["manifest_entry"])
    assert (better.name, better.mechanism.name) == ("app.model", "rappor")
    assert better.mechanism.bits == 128
    assert better.description == 'A "model"\x1b[2J 🎉'
    assert "\x1b" not in found["manifest_entry"]
    assert plan("app.model --devices 1e6 --epsilon 3", manifest)["epsilon"] == 3


@pytest.mark.parametrize(
    "keys",
    [
        'type = "string"\nmechanism = "rappor"',
        'type = "number"\nmin = 0\nmax = 1\nmechanism = "one_bit_mean"',
        'type = "histogram"\nedges = [0, 1, 2]\nmechanism = "d_bit_flip"\nparameters.bits = 2',
    ],
    ids=["string", "number", "histogram"],
)
def test_a_permanent_epsilon_is_not_given_up_unasked_or_unsaid(tmp_path, keys):
    path = write_manifest(tmp_path, f"[metrics.m]\n{keys}\nepsilon = 3\npermanent_epsilon = 3.5")
    found = plan("--devices 1e5", path)
    assert load(found["manifest_entry"]).mechanism.permanent_epsilon == pytest.approx(3.5)
    fresh = found["mechanisms"][0]
    assert (fresh["permanent_epsilon"], fresh["chosen"]) == (None, False)
    assert "from 3.5 to 8" in plan("--devices 1e5 --epsilon 4", path)["notes"][-1]
    asked = plan(f"--devices 1e5 --mechanism {fresh['mechanism']}", path)
    assert "gives up the permanent epsilon" in asked["notes"][-1]


@pytest.mark.parametrize("devices", ["1e4", "3e4", "1e5", "3e5", "1e6", "1e7"])
def test_the_shuffled_epsilon_is_never_rounded_down(devices):
    arguments = f"--type boolean --devices {devices} --epsilon 4"
    shown = float(invoke(arguments).stdout.split("Shuffling alone gives epsilon ")[1].split()[0])
    assert 1 <= shown / plan(arguments)["shuffled"]["epsilon"] <= 1.01


def test_a_mechanism_that_the_metric_cannot_have_is_left_out(manifest):
    found = plan("menu --error 1%", manifest)
    assert found["unavailable"] == ["rappor"]
    assert load(found["manifest_entry"]).reports_per_day == 3


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--type boolean --devices 5", "two of"),
        ("--type boolean --devices 5 --epsilon 1 --error 0.1", "two of"),
        ("--devices 5 --epsilon 1", "--type"),
        ("--type boolean --devices 5 --epsilon nan", "not a number from"),
        ("--type boolean --devices 1.5 --epsilon 1", "not a whole number"),
        ("--type boolean --epsilon 1 --error 5", "did you mean 5%"),
        ("--type boolean --devices 5 --error 1e-9", "at any epsilon up to 20"),
        ("--type boolean --epsilon 1 --error 1e-9", "even with"),
        ("--type boolean --bins 4 --devices 5 --epsilon 1", "does not apply"),
        ("--type boolean --mechanism rapor --devices 5 --epsilon 1", "did you mean 'rappor'"),
        ("--type number --min 1 --devices 5 --epsilon 1", "needs --max"),
        ("--type number --min 1 --max 1 --devices 5 --epsilon 1", "max"),
        ("--type category --values 5000 --devices 5 --epsilon 1", "--type string"),
        ("--discover --values a,b --devices 5 --epsilon 1", "--values is how many"),
        ("--type table --field os --devices 5 --epsilon 1", "NAME=3"),
    ],
)
def test_a_wrong_question_names_its_cause(arguments, cause):
    assert cause in str(invoke(arguments).exception)


def test_no_gain_from_shuffling_is_claimed_for_fixed_answers():
    arguments = "--type boolean --devices 1e6 --epsilon 2"
    assert plan(arguments)["shuffled"]["epsilon"] < 0.1
    assert plan(f"{arguments} --mechanism rappor")["shuffled"]["epsilon"] == 2
    assert "Shuffling alone" not in invoke(f"{arguments} --mechanism rappor").stdout


def test_more_days_average_out_fresh_noise_but_not_fixed_answers():
    one, many = (
        {each["mechanism"]: each["error"] for each in plan(arguments)["mechanisms"]}
        for arguments in (f"--type boolean --devices 1000 --epsilon 2 --days {n}" for n in (1, 25))
    )
    assert many["rr"] == pytest.approx(one["rr"] / 5)
    assert one["rappor"] / 3 < many["rappor"] < one["rappor"]


def test_a_category_is_suggested_where_it_would_beat_strings():
    arguments = "--values 969 --devices 1e6 --epsilon 8"
    strings, listed = (plan(f"--type {kind} {arguments}") for kind in ("string", "category"))
    (note,) = strings["notes"]
    assert f"{(listed['error'] / strings['error']) ** 2:.0%} of the squared error" in note
    assert not plan("--type string --values 969 --devices 1e6 --epsilon 2")["notes"]
    assert not plan("--type string --values 100k --devices 1e6 --epsilon 8")["notes"]
