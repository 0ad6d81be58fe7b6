"""What a metric costs a device over time, and when that is too much to protect anything."""

import math
from collections.abc import Sequence
from fractions import Fraction

from deniable_shared.limits import MAX_EPSILON
from deniable_shared.metric import Metric

# How many of each period a calendar year of 365 days overlaps.
_IN_A_YEAR = {"day": 365, "week": 53, "month": 12, "install": 1}
# From these odds, a guess that starts from nothing but the report is as good as the value.
_TELLING_ODDS = 1000
# Whatever the number of values: whoever suspects one is then 22,000 times as sure of it.
_TELLING_EPSILON = 10


def reports_per_year(metric: Metric) -> int:
    if metric.retired:
        return 0
    if metric.period not in _IN_A_YEAR:  # any number of events or runs may be chosen
        return metric.reports_per_day * _IN_A_YEAR["day"]
    # A device reports once in each block of `one_in` periods, and a year may end amid two blocks.
    return 1 + math.ceil((_IN_A_YEAR[metric.period] - 1) / (metric.one_in or 1))


def epsilon_per_day(metric: Metric) -> Fraction:
    """The most that a day can cost, which a longer limit may put below the daily one."""
    return _within_limits(metric, metric.epsilon_per_day)


def epsilon_per_year(metric: Metric) -> Fraction:
    """Fixed answers do not lower it, since the value may change every day."""
    return _within_limits(metric, metric.mechanism.epsilon * reports_per_year(metric))


def per_day_and_year(metrics: Sequence[Metric]) -> tuple[Fraction, Fraction]:
    nothing = Fraction(0)
    return sum(map(epsilon_per_day, metrics), nothing), sum(map(epsilon_per_year, metrics), nothing)


def _within_limits(metric: Metric, epsilon: Fraction) -> Fraction:
    return min(epsilon, metric.epsilon_per_year or epsilon, metric.lifetime_epsilon or epsilon)


def protects_little(metric: Metric) -> bool:
    """Whether one report, or one day's reports of a steady value, can give the value away."""
    telling: float = _TELLING_EPSILON
    if odds := metric.domain.odds_against:
        telling = min(telling, math.log(_TELLING_ODDS * odds))
    return not metric.retired and (
        metric.epsilon >= telling or epsilon_per_day(metric) > MAX_EPSILON
    )
