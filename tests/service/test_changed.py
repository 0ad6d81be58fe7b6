"""Which metrics the overview calls stopped or changed, and how often it is wrong."""

import datetime

import numpy as np
import pytest
from scipy import stats

from deniable_aggregator.engine.attention import stopped_after
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from support.processes import TOKEN
from support.service import TODAY, Service

BOOLEAN = '[metrics.{}]\ntype = "boolean"\nepsilon = 2\n'
FALSE_ALARM = 0.001


def send(service, name, ago, devices, share=0.3):
    metric, day = service.metrics[name], TODAY - datetime.timedelta(ago)
    seed = [ago, *name.encode()]
    seed = int(np.random.default_rng(seed).integers(2**32))
    people = Simulation(metric, Population([True, False], [share, 1 - share]), devices, seed)
    assert service.upload(metric, b"".join(people.batches()), token=TOKEN, day=day).status == 200


@pytest.mark.slow
@pytest.mark.long
def test_false_alarms_are_held_over_the_whole_page(tmp_path):
    """With a day on each side, the test is not timid. Metric by metric, 4 pages in 5 would err."""
    names, pages = [f"m{number}" for number in range(30)], 12
    words = '[metrics.word]\ntype = "string"\nepsilon = 1\n'
    metrics = "".join(map(BOOLEAN.format, [*names, "moved"])) + words
    with Service(tmp_path, metrics, late_days=99, retention_days=99) as service:
        for week in range(pages + 1):
            for name in names:
                send(service, name, 1 + 7 * week, 1000)
            send(service, "moved", 1 + 7 * week, 1000, 0.2 + 0.3 * (week % 2))
        service.upload(service.metrics["word"], bytes(3))
        wrong, skipped = 0, []
        for week in range(-1, pages):
            service.day = TODAY - datetime.timedelta(7 * week if week >= 0 else -1)
            found = service.call("GET", "/v1/changes", token=TOKEN).json
            changed = {each["metric"] for each in found["changed"]}
            skipped.append(found["skipped"])
            if week >= 0:
                assert found["compared"] == 31
                assert "moved" in changed
                wrong += len(changed) > 1
    assert skipped[:2] == [1, 0]  # the string has no candidates
    assert wrong <= stats.binom(pages, 0.05).isf(FALSE_ALARM)


def history(last, days, each):
    dates = (TODAY - datetime.timedelta(ago) for ago in range(last, last + days))
    return {day: each(day) for day in dates if each(day)}


def mondays(day):
    return 500 * (day.weekday() == 0)


@pytest.mark.parametrize(
    ("daily", "today", "period", "stopped"),
    [
        (history(2, 30, lambda day: 500), TODAY, None, False),  # yesterday's may come today
        (history(3, 30, lambda day: 500), TODAY, None, True),
        (history(4, 30, lambda day: 2), TODAY, None, False),
        (history(30, 30, lambda day: 2), TODAY, None, True),
        (
            history(1, 30, lambda day: 500 * (day.weekday() < 5)),
            datetime.date(2030, 6, 18),
            None,
            False,
        ),
        (history(9, 1, lambda day: 500), TODAY, None, True),
        (history(20, 5, lambda day: 500), TODAY, "month", False),
        (history(20, 5, lambda day: 500), TODAY, "week", True),
        ({}, TODAY, None, False),
        (history(0, 4, lambda day: 3) | history(4, 30, lambda day: 500), TODAY, None, True),
        (history(0, 60, lambda day: 3) | history(60, 9, lambda day: 500), TODAY, None, True),
        (history(0, 60, lambda day: 30) | history(60, 9, lambda day: 500), TODAY, None, False),
        (history(0, 9, lambda day: 100) | history(9, 30, lambda day: 500), TODAY, None, False),
        (history(0, 30, lambda day: 50) | history(9, 3, lambda day: 50_000), TODAY, None, False),
        (history(0, 1, lambda day: 400) | history(20, 30, lambda day: 500), TODAY, None, False),
        (history(0, 20, lambda day: 2) | history(20, 21, mondays), TODAY, "week", True),
        (history(0, 50, lambda day: 2 + mondays(day)), TODAY, "week", False),
        (  # quiet weekends, seen early on a Monday
            history(-1, 30, lambda day: 1000 if day.weekday() < 5 else 40),
            datetime.date(2030, 6, 17),
            None,
            False,
        ),
    ],
)
def test_a_metric_has_stopped_only_if_many_reports_are_overdue(daily, today, period, stopped):
    assert bool(stopped_after(daily, today, period)) == stopped


def test_a_release_that_spreads_over_weeks_and_leaves_stragglers_is_a_stop():
    fading = history(0, 60, lambda day: 2 + int(1000 * 0.8 ** max(25 - (TODAY - day).days, 0)))
    assert stopped_after(fading, TODAY, None) == TODAY - datetime.timedelta(15)
