"""How many of a device's events become reports, and how far its daily limit can bias an answer.

Only the mean number of events on an active day is given. So a device's day has one event and then
a geometric number more, of which `one_in` chooses each with the same chance.
"""

from typing import NamedTuple

from deniable_shared import renewal
from deniable_shared.errors import InputError
from deniable_shared.limits import MAX_ONE_IN
from deniable_shared.metric import Metric

# Kinds of device: each one's share of the devices, and of the events beyond a day's first.
_ALIKE = ((1.0, 1.0),)
_UNEVEN = ((0.8, 0.2), (0.2, 0.8))
# A bias that `one_in` is chosen to stay within.
TOLERABLE = 0.05


class Usage(NamedTuple):
    events: float  # of a device on an active day; with `period = "run"`, its runs
    reports: float  # the same
    left_out: float  # the share of the chosen events that the daily limit drops
    left_out_uneven: float  # the same, if a fifth of the devices have four fifths of the repeats
    advised_one_in: int | None  # the least that keeps the latter within `TOLERABLE`
    lifetime_days: float | None  # the active days until `lifetime_epsilon` stops an average device
    yearly_days: float | None  # such a device's active days that `epsilon_per_year` renews


def usage(metric: Metric, events: float) -> Usage:
    if metric.period not in (None, "run") or metric.keeps_raw_value:
        raise InputError(
            f"--events does not apply: {metric.name} makes one report for each "
            f"{metric.period or 'day'}, however many events it has"
        )
    limit, one_in = metric.reports_per_day, metric.one_in or 1
    left_out = _left_out(events, one_in, limit, _ALIKE)
    reports = (
        limit if metric.idle is not None and not metric.period else events / one_in * (1 - left_out)
    )
    enough = (
        n for n in range(1, MAX_ONE_IN + 1) if _left_out(events, n, limit, _UNEVEN) <= TOLERABLE
    )
    lifetime = metric.lifetime_epsilon and metric.lifetime_epsilon // metric.mechanism.epsilon
    uneven = _left_out(events, one_in, limit, _UNEVEN)
    days = lifetime / reports if lifetime else None
    yearly = renewal.most_reports(metric, 1) / reports if metric.epsilon_per_year else None
    return Usage(events, reports, left_out, uneven, next(enough, None), days, yearly)


def _left_out(
    events: float, one_in: int, limit: int, kinds: tuple[tuple[float, float], ...]
) -> float:
    """A share of events is then off by at most this, and a total is low by this."""
    lost = 0.0
    for devices, repeats in kinds:
        mean = 1 + (events - 1) * repeats / devices
        # After a chosen event, the day has another chosen one with this chance.
        another = (mean - 1) / (mean - 1 + one_in)
        lost += devices * mean * another**limit
    return lost / events
