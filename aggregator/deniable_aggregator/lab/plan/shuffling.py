"""What a shuffler would gain for a metric, and the metric's own epsilon that suits it."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any

from deniable_aggregator.lab.plan.forecast import margin, shuffler_for, stderr
from deniable_aggregator.statistics.crowd import Outlook
from deniable_aggregator.types import plannable
from deniable_shared import cost
from deniable_shared.errors import ManifestError
from deniable_shared.metric import Metric, parse_metric
from deniable_shared.shuffling import accounting

_OWN_EPSILONS = range(1, 10)
# A smaller epsilon of its own is preferred if the error is within this factor.
_NEAR = 1.05


def with_and_without(metric: Metric, devices: int, outlook: Outlook) -> dict[str, Any] | None:
    """At one epsilon against the operator: the shuffler's, or else the metric's. None if no
    shuffler can carry the metric."""
    target = outlook.shuffler or metric.mechanism.epsilon
    shuffled, alone = replace(outlook, shuffler=target), replace(outlook, shuffler=None)
    if metric.mechanism.fixed_answers:
        return None
    epsilons = [target, *(Fraction(it) for it in _OWN_EPSILONS if it > target)]
    plain, *others = (_at(metric, it) for it in epsilons)
    fitting = [it for it in (plain, *others) if it and not cost.protects_little(it)]
    # Noise far below that of who happens to report is not worth a higher epsilon.
    chance = (plannable(metric).predicted_spread(outlook) or 0) / math.sqrt(devices * outlook.days)
    errors = {it: math.hypot(stderr(it, devices, shuffled), chance) for it in fitting}
    least = min(errors.values(), default=math.inf)
    if not plain or least == math.inf:
        return None
    best = next(it for it, error in errors.items() if error <= _NEAR * least)
    return {
        "epsilon": float(target),
        "error_without": margin(plain, devices, alone),
        "epsilon_per_year_without": float(cost.epsilon_per_year(plain)),
        "declared": _figures(metric, devices, shuffled) if outlook.shuffler else None,
        "suggested": _figures(best, devices, shuffled),
    }


def _at(metric: Metric, epsilon: Fraction) -> Metric | None:
    """With the default mechanism for that epsilon, and as many reports in a year and a lifetime."""
    table = {k: it for k, it in metric.definition.items() if k not in ("mechanism", "parameters")}
    for key in ("epsilon_per_year", "lifetime_epsilon"):
        if limit := getattr(metric, key):
            table[key] = float(limit // metric.mechanism.epsilon * epsilon)
    try:
        return parse_metric(metric.app, metric.name, {**table, "epsilon": float(epsilon)})
    except ManifestError:
        return None


def _figures(metric: Metric, devices: int, outlook: Outlook) -> dict[str, Any]:
    shuffler = shuffler_for(metric, outlook)
    return {
        "own_epsilon": metric.epsilon,
        "error": margin(metric, devices, outlook),
        "dummies": accounting.dummies(shuffler, metric),
        "epsilon_per_year": float(accounting.per_year(shuffler, [metric])),
        "own_epsilon_per_year": float(cost.epsilon_per_year(metric)),
    }
