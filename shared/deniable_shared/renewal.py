"""A metric's own `epsilon_per_year`: half of it at once, and half renewed evenly over the year.

A limit that began again each January would have only light users left by December. This one is a
token bucket, kept as the time at which all that was spent is renewed. Each report moves that time
on by `interval`, from no earlier than the start of its day, to at most 365 days past that start.

Proof of the limit. The reports of any 365 days move the time from the first day's start or later
to at most 364 + 365 days after it. A report of epsilon e takes at least 729 e / epsilon_per_year
of those days, so together they cost at most epsilon_per_year. The time never goes back, so a clock
that does refills nothing, and what a clock spent while it ran ahead stays spent until that date.
"""

import math

from deniable_shared.metric import Metric

DAY = 86_400
_YEAR = 365 * DAY


def interval(metric: Metric) -> int:
    """The seconds in which one report is renewed."""
    assert metric.epsilon_per_year
    return math.ceil((2 * _YEAR - DAY) * metric.mechanism.epsilon / metric.epsilon_per_year)


def can_run_out(metric: Metric) -> bool:
    """Whether a device can spend faster than it is renewed."""
    return bool(metric.epsilon_per_year) and interval(metric) * metric.reports_per_day > DAY


def after(metric: Metric, day: int, renewed_at: int | None, reports: int) -> int:
    """The time, in seconds from 1970, once these reports are charged on this day."""
    start = day * DAY if renewed_at is None else max(renewed_at, day * DAY)
    return start + reports * interval(metric)


def reports_left(metric: Metric, day: int, renewed_at: int | None) -> int:
    return (day * DAY + _YEAR - after(metric, day, renewed_at, 0)) // interval(metric)


def most_reports(metric: Metric, days: int) -> int:
    """Of one device, in this many days in a row."""
    return ((days - 1) * DAY + _YEAR) // interval(metric)


def affordable(metric: Metric, days: int) -> float:
    """As `most_reports`, but under `lifetime_epsilon` too. Infinite if it has neither limit."""
    yearly = most_reports(metric, days) if metric.epsilon_per_year else math.inf
    lifetime = metric.lifetime_epsilon
    return min(yearly, lifetime // metric.mechanism.epsilon) if lifetime else yearly
