"""What one fully specified metric would give with a number of devices."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import ndtri

from deniable_aggregator.lab.plan.usage import usage
from deniable_aggregator.mechanisms import estimator_for, frequency_estimator_for
from deniable_aggregator.model.counters import narrowest
from deniable_aggregator.statistics.crowd import Outlook
from deniable_aggregator.statistics.intervals import Z_95
from deniable_aggregator.statistics.significance import FALSE_DISCOVERY_RATE
from deniable_aggregator.statistics.support import dummy_rate
from deniable_aggregator.types import plannable
from deniable_shared import renewal
from deniable_shared.domains.base import FiniteDomain
from deniable_shared.errors import ManifestError
from deniable_shared.metric import Metric
from deniable_shared.relay import KeyConfig
from deniable_shared.shuffling import accounting
from deniable_shared.shuffling.protocol import Shuffler, obstacle

POWER = 0.8  # the customary chance that an experiment finds the difference it was sized for
_DAYS_IN: dict[str | None, int] = {"week": 7, "month": 30}


def stderr(metric: Metric, devices: int, outlook: Outlook) -> float:
    """Infinite if the outlook has a shuffler that cannot carry the metric."""
    kind, reports = plannable(metric), daily_reports(metric, devices, outlook)
    variance = kind.predicted_stderr(reports, outlook) ** 2
    if metric.one_in:  # the answer is also about the events or devices that were not chosen
        spread = kind.predicted_spread(outlook) or 0
        variance += spread**2 * (1 - 1 / metric.one_in) / (reports * outlook.days)
    return math.sqrt(variance + _dummy_variance(metric, reports, outlook))


def daily_reports(metric: Metric, devices: int, outlook: Outlook) -> int:
    most = limited_to(metric, outlook)
    return max(round(devices * (most / outlook.days if most else _offered(metric, outlook))), 1)


def limited_to(metric: Metric, outlook: Outlook) -> int | None:
    """A device's reports in all of the outlook's days, if its budgets hold it to those."""
    if metric.period == "install" or plannable(metric).has_cohorts:  # each period has new devices
        return None
    most = renewal.affordable(metric, outlook.days)
    return int(most) if most < _offered(metric, outlook) * outlook.days else None


def _offered(metric: Metric, outlook: Outlook) -> float:
    return usage(metric, outlook.events).reports if outlook.events else 1 / (metric.one_in or 1)


def shuffler_for(metric: Metric, outlook: Outlook) -> Shuffler:
    """One with all that its dummies depend on."""
    assert outlook.shuffler
    return Shuffler("", "", KeyConfig(0, b""), outlook.shuffler, [metric])


def _dummy_variance(metric: Metric, reports: int, outlook: Outlook) -> float:
    """With one batch for each day, whose dummies a weekly or monthly metric gets too."""
    if not outlook.shuffler:
        return 0
    if obstacle(metric):
        return math.inf
    try:
        dummies = accounting.dummies(shuffler_for(metric, outlook), metric)
    except ManifestError:
        return math.inf
    dummies *= _DAYS_IN.get(metric.period, 1) * (1 + len(metric.segments))
    kind = plannable(metric)
    if isinstance(metric.domain, FiniteDomain):
        p, q = map(float, frequency_estimator_for(metric.mechanism).support_rates or ())
        rate = dummy_rate(p, q, metric.domain.size)
        return dummies * rate * (1 - rate) / ((p - q) * reports) ** 2 / outlook.days
    filler = replace(outlook, share=0.5 if kind.of == "mean" else 0)
    return kind.predicted_stderr(reports, filler) ** 2 * dummies / reports


def margin(metric: Metric, devices: int, outlook: Outlook) -> float:
    """Half the width of a 95% interval."""
    return Z_95 * stderr(metric, devices, outlook)


def forecast(metric: Metric, devices: int, outlook: Outlook) -> dict[str, Any]:
    """Every `error` is half the width of a 95% interval."""
    rows, width = estimator_for(metric.mechanism).shape
    # The fullest row sets the size of every counter.
    reports = daily_reports(metric, devices, outlook) * outlook.days
    fullest = min(reports, int(reports / rows + 5 * math.sqrt(reports / rows)) + 1)
    error = stderr(metric, devices, outlook)
    figures: dict[str, Any] = {"error": Z_95 * error, "stderr": error}
    kind = plannable(metric)
    if kind.of == "share":
        figures["detectable_share"] = detectable(metric, devices, outlook)
    if kind.predicted_spread(outlook) is not None:
        figures["difference"] = difference(metric, devices, outlook)
    if kind.usual_sum:
        figures["sum_error"] = Z_95 * _sum_stderr(metric, devices, outlook, kind.usual_sum[1])
    return figures | {
        "report_bytes": metric.report_size,
        "counters": rows * width,
        "memory_bytes": rows * (width * np.dtype(narrowest(fullest)).itemsize + 8),
    }


def detectable(metric: Metric, devices: int, outlook: Outlook) -> float:
    """The share that has an even chance of being significant, or of being discovered."""
    kind = plannable(metric)
    asked = len(kind.labels(None)) or kind.tested(outlook.crowd.candidates)
    reports = daily_reports(metric, devices, outlook) * outlook.days
    share = frequency_estimator_for(metric.mechanism).detectable_share(
        reports, outlook.crowd, asked, outlook.days, outlook.length
    )
    if not outlook.shuffler:
        return share
    absent = replace(outlook, share=0)
    alone = stderr(metric, devices, replace(absent, shuffler=None))
    return share * stderr(metric, devices, absent) / alone


def difference(metric: Metric, devices: int, outlook: Outlook) -> float:
    """What a comparison of two segments, each of this many devices, finds 4 times in 5."""
    kind = plannable(metric)

    def variance(share: float) -> float:
        arm = replace(outlook, share=share)
        return stderr(metric, devices, arm) ** 2 + (kind.predicted_spread(arm) or 0) ** 2 / devices

    # Every value is tested. Two values of a complete list move together, and count as one test.
    values = len(kind.labels(None)) or (outlook.crowd.candidates if kind.of == "share" else 1)
    score = float(ndtri(POWER) - ndtri(FALSE_DISCOVERY_RATE / 2 / (1 if values == 2 else values)))
    first = variance(outlook.share)
    found = score * math.sqrt(2 * first)
    # The other arm's share is taken to lie toward a half, where it varies most.
    for _ in range(2 if kind.of == "share" else 0):
        other = min(max(0.5, outlook.share - found), outlook.share + found)
        found = score * math.sqrt(first + variance(other))
    return found


def _sum_stderr(metric: Metric, devices: int, outlook: Outlook, cells: int) -> float:
    size = len(plannable(metric).labels(None))
    fixed_total = frequency_estimator_for(metric.mechanism).support_rates is not None
    shared = (size - cells) / (size - 1) if fixed_total else 1
    return stderr(metric, devices, replace(outlook, share=1 / size)) * math.sqrt(cells * shared)
