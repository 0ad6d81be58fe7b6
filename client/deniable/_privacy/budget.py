"""What a device has spent, and whether it may spend more. Exact arithmetic, no I/O.

Spending is kept by a metric's name, not its fingerprint, so an upgrade that changes the metric
finds what the old one spent. Days are UTC days, numbered from 1970-01-01.
"""

from collections.abc import Mapping
from fractions import Fraction
from typing import Any, NamedTuple, Self

from deniable._policy import DAY, ClientPolicy
from deniable._privacy.drops import Drop
from deniable._privacy.periods import PeriodLedger
from deniable_shared import renewal
from deniable_shared.manifest import Manifest
from deniable_shared.metric import Metric
from deniable_shared.periods import SPANS
from deniable_shared.periods import date_of as date_of


def day_of(timestamp: float) -> int:
    return int(timestamp // DAY)


def daily_cap(manifest: Manifest) -> Fraction:
    """Where none is declared, what the metrics add up to: renaming one then refills nothing."""
    return manifest.epsilon_per_day or manifest.daily_cost


class Spent(NamedTuple):
    reports: int = 0
    epsilon: Fraction = Fraction(0)


class DaySpending(NamedTuple):
    spent: Mapping[str, Spent] = {}  # by metric
    closed: bool = False  # the record was lost, so all of the day counts as spent

    @property
    def epsilon(self) -> Fraction:
        return sum((spent.epsilon for spent in self.spent.values()), Fraction(0))

    def at_least(self, other: "DaySpending") -> "DaySpending":
        spent = dict(self.spent)
        for name, theirs in other.spent.items():
            ours = spent.get(name, Spent())
            spent[name] = Spent(
                max(ours.reports, theirs.reports), max(ours.epsilon, theirs.epsilon)
            )
        return DaySpending(spent, self.closed or other.closed)


class DeviceLedger(NamedTuple):
    days: Mapping[int, DaySpending]  # in the order of use: the last is the open one
    lifetime: Mapping[str, Fraction] = {}
    periods: PeriodLedger = PeriodLedger()
    renewed_at: Mapping[str, int] = {}  # of the metrics that have an `epsilon_per_year`

    @property
    def day(self) -> int:
        """The day that is being charged, which is the day that new reports belong to."""
        return list(self.days)[-1]

    @property
    def today(self) -> DaySpending:
        return self.days[self.day]

    def turned_to(self, day: int, policy: ClientPolicy) -> Self:
        """Follow the clock. Only a step forward, to a day not yet used, gives a new budget."""
        setback = self.day - day
        if 0 <= setback <= policy.max_setback_days:
            return self
        days = dict(self.days)
        spending = days.pop(day, DaySpending())
        days[day] = spending.at_least(self.today) if setback > 0 else spending
        most = policy.remembered_days
        periods = self.periods.set_back(self.day, day, most) if setback > 0 else self.periods
        return self._replace(days=dict(list(days.items())[-most:]), periods=periods)

    def allowance(self, metric: Metric, cap: Fraction) -> tuple[int, Drop]:
        """How many more reports of `metric` today allows, and the limit that stops the next."""
        if metric.retired:
            return 0, Drop.RETIRED
        if metric.expires and date_of(self.day) > metric.expires:
            return 0, Drop.EXPIRED
        if self.today.closed:
            return 0, Drop.DAMAGED_STATE
        if self.periods.is_used(metric, self.day):
            return 0, Drop.PERIOD_LIMIT
        cost = metric.mechanism.epsilon
        spent = self.today.spent.get(metric.name, Spent())
        limits = [
            (metric.reports_per_day - spent.reports, Drop.DAILY_LIMIT),
            ((metric.epsilon_per_day - spent.epsilon) // cost, Drop.DAILY_LIMIT),
            ((cap - self.today.epsilon) // cost, Drop.DAILY_BUDGET),
        ]
        if metric.epsilon_per_year is not None:
            renewed = renewal.reports_left(metric, self.day, self._renewed_at(metric.name))
            limits.insert(0, (renewed, Drop.YEARLY_BUDGET))
        if metric.lifetime_epsilon is not None:
            left = metric.lifetime_epsilon - self.lifetime.get(metric.name, 0)
            limits.insert(0, (left // cost, Drop.LIFETIME_BUDGET))
        reports, reason = min(limits, key=lambda limit: limit[0])
        return max(reports, 0), reason

    def _renewed_at(self, name: str) -> int | None:
        """If the record was lost, all that could be spent on that day counts as spent."""
        lost = self.periods.lost
        return self.renewed_at.get(name, None if lost is None else (lost + 365) * DAY)

    def charged(self, metric: Metric, reports: int, policy: ClientPolicy) -> "DeviceLedger":
        name, cost = metric.name, metric.mechanism.epsilon * reports
        before = self.today.spent.get(name, Spent())
        spent = {**self.today.spent, name: Spent(before.reports + reports, before.epsilon + cost)}
        days = {**self.days, self.day: self.today._replace(spent=spent)}
        lifetime, periods = {**self.lifetime, name: self.lifetime.get(name, 0) + cost}, self.periods
        if metric.period in SPANS:
            periods = periods.using(name, metric.period, self.day, policy.remembered_days)
        renewed_at = dict(self.renewed_at)
        if metric.epsilon_per_year is not None:
            renewed_at[name] = renewal.after(metric, self.day, self._renewed_at(name), reports)
        return DeviceLedger(days, lifetime, periods, renewed_at)

    def to_json(self) -> dict[str, Any]:
        pages = [
            {
                "day": day,
                "closed": page.closed,
                "spent": {name: [count, str(cost)] for name, (count, cost) in page.spent.items()},
            }
            for day, page in self.days.items()
        ]
        return {"pages": pages, "lifetime": {name: str(it) for name, it in self.lifetime.items()}}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        pages = {
            page["day"]: DaySpending(
                {name: Spent(n, Fraction(cost)) for name, (n, cost) in page["spent"].items()},
                page["closed"],
            )
            for page in data["pages"]
        }
        return cls(pages, {name: Fraction(cost) for name, cost in data["lifetime"].items()})
