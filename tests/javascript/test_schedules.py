"""The JavaScript rules on the random timelines of tests/sdk/test_schedules.py."""

from fractions import Fraction
from functools import cache

import pytest

from deniable_shared.manifest import parse_manifest
from deniable_shared.resolved import resolve
from tests.sdk import rules
from tests.sdk.test_rules import CASES, check_case
from tests.sdk.test_schedules import (
    SCHEDULES,
    check_that_no_year_costs_more,
    check_that_nothing_is_refilled,
    check_that_values_change_nothing,
    each_schedule,
    timeline,
)

pytestmark = pytest.mark.slow


@cache
def resolved(text):
    return resolve(parse_manifest(text))


@pytest.fixture
def play(pure):
    def play(case):
        steps = [
            it | {"manifest": resolved(rules.toml(it["manifest"]))} if it["do"] == "start" else it
            for it in case["steps"]
        ]
        states = pure("rules", **case | {"steps": steps})
        for state in states:
            spent = state["lifetime"].items()
            state["lifetime"] = {name: str(Fraction(int(it), 10**18)) for name, it in spent}
        return states

    return play


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case['rule']}: {case['name']}")
def test_the_rule_vectors_hold(play, case):
    check_case(case, play(case))


@each_schedule
@pytest.mark.parametrize("jumps", [False, True])
def test_both_sdks_send_and_spend_the_same(play, table, jumps):
    def outcome(state):
        sent = sorted((it["day"], it["ready"], it["reports"]) for it in state.get("sent") or ())
        return sent, state["lifetime"], state["dropped"], state["running"]

    case = timeline(table, 0, jumps=jumps)
    assert [*map(outcome, play(case))] == [*map(outcome, rules.play(case))]


@pytest.mark.parametrize("name", ["combined run", "event of a run", "a year's events"])
def test_a_page_that_pays_early_keeps_the_same_promises(play, name):
    check_that_values_change_nothing(play, SCHEDULES[name], page=True)
    check_that_nothing_is_refilled(play, SCHEDULES[name], page=True)


@pytest.mark.parametrize("page", [False, True])
def test_no_365_days_cost_more_than_epsilon_per_year(play, page):
    check_that_no_year_costs_more(play, page=page)
