"""What holds of every schedule, on random timelines in the form of the rule vectors."""

import random
from collections import Counter
from datetime import date
from fractions import Fraction

import pytest

from deniable_shared.metric import parse_metric
from deniable_shared.periods import SPANS, day_number, number_of
from tests.sdk.rules import play, timestamp

pytestmark = pytest.mark.slow

DIGIT = {"type": "category", "values": list("0123456789"), "mechanism": "rr"}
EVENT = {"type": "event"}
COHORT = {"type": "cohort", "periods": 3, "mechanism": "rr"}
SCHEDULES = {
    "fair": DIGIT | {"reports_per_day": 2},
    "fair, padded": DIGIT | {"reports_per_day": 2, "idle": "0"},
    "one event in 3": DIGIT | {"one_in": 3, "reports_per_day": 2},
    "one day in 3": DIGIT | {"one_in": 3, "period": "day"},
    "one week in 2": DIGIT | {"one_in": 2, "period": "week", "combine": "max"},
    "run": DIGIT | {"period": "run", "reports_per_day": 2},
    "one run in 2": DIGIT | {"period": "run", "one_in": 2, "combine": "last"},
    "combined run": DIGIT | {"period": "run", "combine": "max", "reports_per_day": 2},
    "a year's runs": DIGIT | {"period": "run", "reports_per_day": 2, "epsilon_per_year": 9},
    "a year's padded days": DIGIT | {"reports_per_day": 2, "idle": "0", "epsilon_per_year": 9},
    "late month": DIGIT | {"period": "month", "combine": "last"},
    "event": EVENT,
    "event of one day in 3": EVENT | {"one_in": 3},
    "event of a run": EVENT | {"period": "run", "reports_per_day": 2},
    "a year's events": EVENT | {"period": "run", "reports_per_day": 2, "epsilon_per_year": 9},
    "cohort": COHORT | {"period": "week"},
}
SEEDS = range(4)
each_schedule = pytest.mark.parametrize("table", SCHEDULES.values(), ids=SCHEDULES)
NEW_YEAR = day_number(date(2030, 1, 1))


def timeline(table, seed, values=0, jumps=False):
    """Runs with upgrades, crashes and failed uploads. `values` seeds what is recorded, if any."""
    rng, chosen = random.Random(seed), random.Random(values)
    # No more days than a ledger remembers.
    days = [
        3 * (rng.randrange(16) if jumps and rng.random() < 0.15 else run // 2) for run in range(32)
    ]
    kinds = list("0123456789x") if table["type"] == "category" else [None, False]
    steps = []
    for run, day in enumerate(days):
        at = timestamp(86_400 * (NEW_YEAR + day) + 2000 * run)
        metric = table | {"epsilon": rng.choice([1, 0.5])}
        manifest = {"version": 1, "app": "notes", "metrics": {"a": metric}}
        ranks = [rng.randrange(1, 10**9) for _ in range(rng.choice([0, 1, 1, 2, 5]))]
        events = [{"metric": "a", "value": chosen.choice(kinds), "rank": it} for it in ranks]
        steps += [
            {"do": "start", "at": at, "manifest": manifest, "rank": rng.randrange(6)},
            {"do": "record", "at": at, "events": [] if values is None else events},
            *[{"do": "end", "at": at}] * (rng.random() < 0.8),
            {"do": "send", "at": at, "delivered": rng.random() < 0.7, "flush": rng.random() < 0.2},
        ]
    return {"steps": steps}


def on_the_wire(states):
    """All that an observer learns of each step, but for the reports' bytes."""
    return [
        sorted((it["day"], it["ready"], len(it["reports"])) for it in state.get("sent") or ())
        for state in states
    ]


def check_that_values_change_nothing(play, table, **host):
    padded = "idle" in table or table["type"] != "category"
    for seed in SEEDS:
        played = [
            on_the_wire(play(timeline(table, seed, values) | host))
            for values in (1, 2, *[None] * padded)
        ]
        assert any(played[0])
        assert all(it == played[0] for it in played)


def check_that_nothing_is_refilled(play, table, **host):
    metric = parse_metric("notes", "a", table | {"epsilon": 1})
    block = metric.one_in if metric.period in ("day", *SPANS) and metric.one_in else 1
    totals = []
    for seed in SEEDS:
        states = play(timeline(table, seed, jumps=True) | host)
        sent = {
            (it["key"], it["day"], *it["reports"]) for s in states for it in s.get("sent") or ()
        }
        assert len(sent) == len({key for key, *_ in sent})  # a retry is the same reports
        reports = Counter()
        for _, day, *body in sent:
            reports[number_of(metric.period, day_number(date.fromisoformat(day))) // block] += len(
                body
            )
        totals += reports.values()
    assert max(totals) == metric.reports_per_day


@each_schedule
def test_whether_and_when_a_report_leaves_never_depends_on_its_value(table):
    check_that_values_change_nothing(play, table)


@each_schedule
def test_clock_changes_upgrades_and_crashes_refill_no_budget(table):
    check_that_nothing_is_refilled(play, table)


def check_that_no_year_costs_more(play, **host):
    """A device that is as busy as can be, with rests, upgrades and a clock that also goes back."""
    rng, day, steps, days = random.Random(0), NEW_YEAR, [], {}
    for _ in range(300):
        day += rng.choice([0, 0, 0, 1, 5, 5, 10, 20, 20, -12, 400 * (rng.random() < 0.2)])
        at, epsilon = timestamp(86_400 * day), rng.choice([1, 0.3])
        table = EVENT | {"period": "run", "reports_per_day": 9, "epsilon_per_year": 9}
        manifest = {"version": 1, "app": "notes", "metrics": {"a": table | {"epsilon": epsilon}}}
        steps += [{"do": "start", "at": at, "manifest": manifest}, {"do": "end", "at": at}]
        days[len(steps) - 1] = day
    states, spent, before = play({"steps": steps} | host), Counter(), 0
    for step, day in days.items():
        total = Fraction(states[step]["lifetime"]["a"])
        spent[day], before = spent[day] + total - before, total
    years = [sum(spent[it] for it in range(first, first + 365)) for first in list(spent)]
    assert 8 < max(years) <= 9
    assert before > 3 * 9  # and it is renewed


def test_no_365_days_cost_more_than_epsilon_per_year():
    check_that_no_year_costs_more(play)


def test_a_cohorts_schedule_does_not_show_the_devices_age():
    case = timeline(SCHEDULES["cohort"] | {"one_in": 2}, 0)
    other = {"version": 1, "app": "notes", "metrics": {"b": DIGIT | {"epsilon": 1}}}
    old = {
        "steps": [{"do": "start", "at": "2029-11-20T12:00:00Z", "manifest": other}, *case["steps"]]
    }
    young, aged = play(case), play(old)[1:]
    assert on_the_wire(young) == on_the_wire(aged)
    assert [it["reports"] for s in young for it in s["queue"]] != [
        it["reports"] for s in aged for it in s["queue"]
    ]
