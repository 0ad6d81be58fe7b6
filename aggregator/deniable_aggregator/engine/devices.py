"""Whether an answer's reports can be read as devices, and what a `period` means for its days."""

import datetime
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

from deniable_aggregator.engine.scope import Scope
from deniable_aggregator.model.answers import Counted
from deniable_aggregator.types.base import MetricType
from deniable_shared import renewal
from deniable_shared.metric import Metric
from deniable_shared.periods import SPANS, date_of, day_number, days_of, number_of


def counted(metric: Metric, scope: Scope, a_day: int) -> Counted:
    """Whether a scope's reports each come from a device of their own, at up to `a_day` a day."""
    within = day_number(scope.last) in days_of(metric.period, day_number(scope.first))
    return "devices" if within and a_day == 1 else "reports"


def most_reports(metric: Metric, scope: Scope) -> float:
    """The most reports that a device can have in a scope, by its budgets and `one_in`."""
    most = renewal.affordable(metric, (scope.last - scope.first).days + 1)
    if metric.one_in and metric.period not in (None, "run"):
        first, last = (number_of(metric.period, day_number(it)) for it in (scope.first, scope.last))
        most = min(most, last // metric.one_in - first // metric.one_in + 1)
    return most


def population(kind: MetricType[Any], scope: Scope) -> str:
    """What an answer's shares and means are of, in plain words."""
    metric, words = kind.metric, _counted_in_words(kind, scope)
    daily = _daily_limit(kind)
    if metric.epsilon_per_year is not None:
        each = metric.one_in or 1
        limits = f"{daily:,} a day and " if daily else ""
        yearly = renewal.most_reports(metric, 1) * each
        words += f", up to {limits}about {yearly:,} a year from each device"
        ever = metric.lifetime_epsilon and metric.lifetime_epsilon // metric.mechanism.epsilon
        return f"{words} and {ever * each:,} in all" if ever else words
    if daily and not (metric.lifetime_epsilon and kind.represents == "runs"):
        words += f", up to {daily:,} a day from each device"
    # A cohort's limit covers all its ages, and an install reports once anyway.
    if metric.lifetime_epsilon is None or kind.has_cohorts or metric.period == "install":
        return words
    # A device that has spent its lifetime's epsilon is silent for good, however active it is.
    most = metric.lifetime_epsilon // metric.mechanism.epsilon
    first = most * (metric.one_in or 1)
    if kind.represents == "runs" and first == 1:
        return "devices' first runs"
    if kind.represents == "runs" or (kind.represents == "events" and metric.one_in):
        return f"{words}, up to each device's first {first:,}"
    if kind.represents == "events":
        return f"{words} and {most:,} in all"
    span = f"{first:,} {metric.period or 'day'}s" if first > 1 else metric.period or "day"
    return f"{words}, in each device's first {span} of use"


def _counted_in_words(kind: MetricType[Any], scope: Scope) -> str:
    metric, represents = kind.metric, kind.represents
    several = metric.reports_per_day > 1
    if kind.padded and several and not kind.padding_effect:
        return "reports, padding included"
    if represents in ("runs", "events"):
        words: str = represents
    elif metric.period == "install":
        words = "new installs"
    elif kind.has_cohorts or (represents == "devices" and counted(metric, scope, 1) == "devices"):
        return "devices" + " that ran again" * metric.needs_return
    else:
        words = f"device-{metric.period or 'day'}s"
    return words + " of devices that ran again" * metric.needs_return


def _daily_limit(kind: MetricType[Any]) -> int | None:
    """The most runs or events that count in a device's day.

    None for runs or a sample with several reports a day, whose limit is meant to cover them all.
    """
    metric = kind.metric
    if kind.represents not in ("runs", "events"):
        return None
    if metric.reports_per_day == 1:
        return metric.one_in or 1
    return None if metric.one_in or metric.period else metric.reports_per_day


def by_period(metric: Metric, daily: Mapping[str, int]) -> list[int]:
    """The reports of each week, month or install. A device sends one in each."""
    reports: Counter[range] = Counter()
    for day, count in daily.items():
        reports[days_of(metric.period, day_number(datetime.date.fromisoformat(day)))] += count
    return list(reports.values())


def period_notes(
    metric: Metric, scope: Scope, today: datetime.date, reported: Iterable[str] | None = None
) -> list[str]:
    """Notes on how a metric's `period` fits a scope's days.

    `reported` are the days that have reports. Without them, any day up to today may have.
    """
    period = metric.period
    if period not in SPANS:
        return []
    if period == "install":
        return ["A device reports once in its install, so these are installs that were new then."]
    if metric.combine:
        return [f"A device reports once a {period}, when it is over, under its last day."]
    first, last = day_number(scope.first), day_number(scope.last)
    beyond = range(last + 1, min(days_of(period, last).stop, day_number(today) + 1))
    missed = {str(date_of(day)) for day in (*range(days_of(period, first).start, first), *beyond)}
    if not (missed if reported is None else missed.intersection(reported)):
        return []
    return [
        f"A device reports once a {period}, on the first day that it records this. These days "
        f"hold only part of a {period}, and lack the devices that reported in the rest of it."
    ]
