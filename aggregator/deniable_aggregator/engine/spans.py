"""The days that "last week" and "the week before" mean, for an interval and a metric's period.

Days are numbered as in `deniable_shared.periods`.
"""

import datetime
from typing import NamedTuple

from deniable_shared.periods import WINDOW, day_number, days_of

_LENGTH = {"day": 1, "week": 7, "month": 28}


class Spans(NamedTuple):
    now: range
    then: range


def compared_spans(
    period: str | None, interval: str, today: datetime.date, *, complete: bool = False
) -> Spans:
    """The latest days that have ended, in whole periods, and as many before them.

    A day is set against the same weekday, since weekends have other users. With `complete`, they
    are the latest for which no more reports can come.
    """
    end = day_number(today)
    if period == "week":
        latest, length = end - 7 * complete, max(_LENGTH[interval], 7)
        if interval == "month":  # the last four weeks that ended by the end of last month
            latest = min(latest, days_of("month", end)[0])
        end = days_of("week", latest)[0]
        return Spans(range(end - length, end), range(end - 2 * length, end - length))
    if period == "month":
        end = _month_before(end)[0] if complete else end
    else:
        end -= WINDOW * complete
    if "month" in (period, interval):
        now = _month_before(end)
        return Spans(now, _month_before(now[0]))
    length = _LENGTH[interval]
    return Spans(range(end - length, end), range(end - 7 - length, end - 7))


def is_news(period: str | None, interval: str, today: datetime.date) -> bool:
    """False if a reader who comes once in each interval has heard of the last whole period."""
    if period not in ("week", "month") or _LENGTH[period] <= _LENGTH[interval]:
        return True
    return day_number(today) - days_of(period, day_number(today))[0] < _LENGTH[interval]


def _month_before(day: int) -> range:
    return days_of("month", days_of("month", day)[0] - 1)
