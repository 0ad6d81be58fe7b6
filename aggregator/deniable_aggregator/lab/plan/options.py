"""The ways to collect a metric: each mechanism at a fitting size, solved for what is unknown."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from deniable_aggregator.lab.plan.forecast import stderr
from deniable_aggregator.mechanisms import ESTIMATORS, estimator_for
from deniable_aggregator.statistics.crowd import Outlook
from deniable_aggregator.types import TYPES
from deniable_shared import limits
from deniable_shared.errors import ManifestError
from deniable_shared.metric import Metric, parse_metric

# Far more than there are.
MAX_DEVICES = 10**12
# A smaller sketch, or the default mechanism, is preferred if its error is within this factor.
NEAR = 1.02

Measure = Callable[[Metric, int, Outlook], float]


class Option(NamedTuple):
    metric: Metric
    devices: int


@dataclass(frozen=True)
class Family:
    """One mechanism for a metric, at any epsilon and size."""

    table: Mapping[str, Any]  # the metric's table; its `parameters`, if any, are kept
    outlook: Outlook
    measure: Measure  # what a target is set for
    _built: dict[float | None, list[Metric]] = field(default_factory=dict)

    def sized(self, devices: int, epsilon: float | None) -> Metric | None:
        """At the cheapest size that loses next to nothing. No `epsilon` means the table's own."""
        if epsilon not in self._built:
            self._built[epsilon] = self._build(epsilon)
        errors = [stderr(metric, devices, self.outlook) for metric in self._built[epsilon]]
        pairs = zip(self._built[epsilon], errors, strict=True)
        return next(
            (metric for metric, error in pairs if error <= NEAR * min(errors) < math.inf), None
        )

    def _build(self, epsilon: float | None) -> list[Metric]:
        table = {**self.table, **({} if epsilon is None else {"epsilon": epsilon})}
        fixed = "parameters" in table or "candidates" not in TYPES[table["type"]].takes
        metrics = []
        for size in [{}] if fixed else ESTIMATORS[table["mechanism"]].sizes:
            try:
                metric = parse_metric(
                    "app", "m", {**table, "parameters": dict(size)} if size else table
                )
            except ManifestError:
                continue  # such as fixed answers with several reports a day
            if estimator_for(metric.mechanism).can_decode(self.outlook.crowd.candidates):
                metrics.append(metric)
        return metrics

    def at(self, devices: int, epsilon: float | None) -> Option | None:
        metric = self.sized(devices, epsilon)
        return Option(metric, devices) if metric else None

    def fewest_devices(self, target: float, epsilon: float | None) -> Option | None:
        """Rounded up to three digits."""

        def option(step: int) -> Option | None:
            decade, digits = divmod(step, 900)
            return self.at(-(-(100 + digits) * 10**decade // 100), epsilon)

        return self._first(option, 0, 900 * round(math.log10(MAX_DEVICES)), target)

    def least_epsilon(self, target: float, devices: int) -> Option | None:
        """Rounded up to two decimals."""

        def option(step: int) -> Option | None:
            return self.at(devices, step / 100)

        low, high = int(100 * limits.MIN_EPSILON), 100 * limits.MAX_EPSILON
        if not self.table.keys() & {"epsilon_per_year", "lifetime_epsilon"}:
            return self._first(option, low, high, target)
        # Under such a limit a higher epsilon buys fewer reports, and at last none. So the error
        # does not only fall, and the search climbs a tenth at a time.
        while low <= high:
            top = min(low + low // 10, high)
            if found := self._first(option, low, top, target):
                return found
            low = top + 1
        return None

    def _first(
        self, option: Callable[[int], Option | None], low: int, high: int, target: float
    ) -> Option | None:
        """The first step that meets the target, by bisection."""
        best = None
        while low <= high:
            middle = (low + high) // 2
            found = option(middle)
            if found and self.measure(*found, self.outlook) <= target:
                best, high = found, middle - 1
            else:
                low = middle + 1
        return best
