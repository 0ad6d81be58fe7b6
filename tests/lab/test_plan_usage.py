"""`plan` for events, runs, cohorts and shufflers."""

import numpy as np
import pytest

from support.manifests import write_manifest
from support.shuffler import shuffler_table
from tests.lab.test_plan import invoke, plan

TEN = f'type = "category"\nvalues = {[*"abcdefghij"]}'


@pytest.fixture
def declared(tmp_path):
    return lambda keys, more="": write_manifest(tmp_path, f"[metrics.m]\n{keys}\n{more}")


@pytest.mark.parametrize(("events", "one_in", "limit"), [(1, 1, 1), (8, 1, 2), (30, 10, 5)])
def test_what_the_daily_limit_leaves_out_is_what_simulated_days_lose(
    declared, events, one_in, limit
):
    manifest = declared(f"{TEN}\nepsilon = 2\none_in = {one_in}\nreports_per_day = {limit}")
    found = plan(f"--devices 3000 --events {events}", manifest)["usage"]
    random, days = np.random.default_rng(1), 400_000
    heavy = np.where(np.arange(days) % 5, 0.25, 4)
    for name, weight in (("left_out_uneven", heavy), ("left_out", np.ones(days))):
        chosen = random.binomial(random.geometric(1 / (1 + (events - 1) * weight)), 1 / one_in)
        kept = chosen.clip(max=limit)
        assert found[name] == pytest.approx(1 - kept.sum() / chosen.sum(), abs=0.005)
    assert found["reports"] == pytest.approx(kept.mean(), rel=0.01)


def test_the_advised_one_in_is_the_least_that_serves(declared):
    def usage(one_in):
        manifest = declared(f"{TEN}\nepsilon = 2\none_in = {one_in}\nreports_per_day = 5")
        return plan("--devices 3000 --events 8", manifest)["usage"]

    advised = usage(1)["advised_one_in"]
    assert usage(advised)["left_out_uneven"] <= 0.05 < usage(advised - 1)["left_out_uneven"]


@pytest.mark.parametrize(
    ("limit", "said"),
    [("epsilon_per_year = 40", "runs a year"), ("lifetime_epsilon = 20", "stops")],
)
def test_errors_are_for_no_more_reports_than_a_budget_allows(declared, limit, said):
    runs = f'{TEN}\nepsilon = 2\nperiod = "run"\nreports_per_day = 5'
    ten_reports = plan("--devices 3000 --days 10", declared(runs))
    limited, asked = declared(runs, limit), "--devices 3000 --events 3 --days 30"
    assert plan(asked, limited)["error"] == pytest.approx(ten_reports["error"])
    text = " ".join(invoke(asked, limited).stdout.split())
    assert all(it in text for it in ("10 reports from each device in 30 days", said))


@pytest.mark.parametrize(
    "keys",
    ['type = "boolean"\nperiod = "install"', 'type = "cohort"\nperiod = "week"\nperiods = 4'],
)
def test_a_lifetime_limit_does_not_thin_out_new_devices(declared, keys):
    asked, keys = "--devices 3000 --days 26", f"{keys}\nepsilon = 2"
    unlimited = plan(asked, declared(keys))["error"]
    assert plan(asked, declared(keys, "lifetime_epsilon = 8"))["error"] == unlimited


@pytest.mark.parametrize("limit", ["epsilon_per_year = 8", "lifetime_epsilon = 4"])
def test_a_limit_that_allows_the_needed_epsilon_does_not_hide_it(declared, limit):
    flag, asked = 'type = "boolean"\nepsilon = 1', "--devices 3000 --error 2%"
    needed = plan(asked, declared(flag))["epsilon"]
    assert plan(asked, declared(flag, limit))["epsilon"] == needed < 4


@pytest.mark.parametrize("option", ["--column a", "--count-column a", "--separator ,"])
def test_a_population_s_options_need_one(option):
    refusal = invoke(f"--type boolean --epsilon 1 --devices 9 {option}").exception
    assert "need --population" in str(refusal)


def test_one_day_in_seven_costs_a_seventh_and_has_a_seventh_of_the_reports(declared):
    event = 'type = "event"\nepsilon = 1'
    every = plan("--devices 1000 --share 0", declared(event))
    seventh = plan("--devices 7000 --share 0", declared(event, "one_in = 7"))
    assert seventh["error"] == pytest.approx(every["error"])
    assert (every["epsilon_per_year"], seventh["epsilon_per_year"]) == (365, 53)


def test_a_cohort_is_planned_from_its_manifest(declared):
    manifest = declared('type = "cohort"\nperiod = "week"\nperiods = 8\nepsilon = 3')
    text = " ".join(invoke("--devices 3000 --share 20%", manifest).stdout.split())
    assert all(it in text for it in ("in a year epsilon 159", "If 20% of a week's devices are new"))
    assert "does not apply" in str(invoke("--devices 3000 --events 2", manifest).exception)


@pytest.mark.parametrize(
    ("keys", "epsilon", "dummies", "error", "without"),
    [
        ('type = "boolean"', 1, 75, 0.57, 3.43),
        ('type = "boolean"', 0.25, 890, 1.12, 14.3),
        (TEN, 1, 432, 0.69, 6.1),
        ('type = "string"', 1, 4329, 1.54, 6.87),
    ],
)
def test_the_error_with_and_without_a_shuffler(declared, keys, epsilon, dummies, error, without):
    """For a value that nobody holds."""
    manifest = declared(f"{keys}\nepsilon = 4", shuffler_table(epsilon=epsilon))
    found = plan("--devices 3000 --share 0", manifest)
    shuffler = found["shuffler"]
    assert shuffler["declared"]["dummies"] == dummies
    assert 100 * found["error"] == pytest.approx(error, rel=0.05)
    assert 100 * shuffler["error_without"] == pytest.approx(without, rel=0.05)
    assert "not always better" in str(invoke("--devices 3000 --error 1%", manifest).exception)


def test_a_draft_is_told_what_a_shuffler_would_gain():
    found = plan("--type boolean --epsilon 1 --share 50% --devices 3000")["shuffler"]
    assert (found["declared"], found["suggested"]["own_epsilon"]) == (None, 4)
    assert found["suggested"]["epsilon_per_year"] == pytest.approx(28.6, abs=0.1)
    assert plan("--type boolean --epsilon 1 --devices 3000 --mechanism rappor")["shuffler"] is None
