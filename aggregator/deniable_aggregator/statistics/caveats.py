"""The notes that warn a reader of the limits of a metric's estimates."""

import json

from deniable_shared import renewal
from deniable_shared.metric import Metric

TOO_FEW = "There are too few reports for these figures to say much."
# Below this many reports, intervals rest on approximations that no longer hold.
_FEWEST_REPORTS = 30
# An interval that spans this fraction of the possible range says little.
_WIDEST_INTERVAL = 0.5


def caveats(metric: Metric, reports: int, padding_effect: str | None = None) -> list[str]:
    """How padding, sampling and combining shape the reports of every day and segment."""
    if not reports:
        return []
    notes, daily = [], f"{metric.reports_per_day:,} report{'s' * (metric.reports_per_day != 1)}"
    idle, span = json.dumps(metric.idle, ensure_ascii=False), metric.period or "day"
    if metric.domain.implied:
        notes.append(f"A report says whether it happened in a {span}.")
    elif metric.combine:
        quiet = f", or {idle} if it had none" * (metric.idle is not None)
        notes.append(f"A report is the {metric.combine} of a device's values in a {span}{quiet}.")
    elif metric.idle is not None:
        effect = padding_effect or (
            "These figures count that padding as data, so they are not of the events alone."
        )
        notes.append(f"A device pads each day to {daily} with the value {idle}. {effect}")
    if metric.sample == "uniform":
        notes.append(f"A device samples its events, and keeps at most {daily} a day.")
    elif metric.sample == "fair" and metric.shows_events and not metric.period:
        notes.append(
            "A report is a random event of a device's day. A new device sends at once, so one that "
            "never returns leans toward its first events. Figures of all events need one_in in the "
            "manifest."
        )
    if metric.one_in and metric.represents in ("events", "runs"):
        yearly = metric.epsilon_per_year and renewal.most_reports(metric, 1)
        limits = f"{daily} a day" + (f" and about {yearly:,} a year" if yearly else "")
        notes.append(
            f"A device reports one in {metric.one_in:,} of its {metric.represents}, and sends at "
            f"most {limits}. Busier devices are undercounted."
        )
    if metric.needs_return:
        notes.append(
            f"Such a {span} is sent only after it has ended, so devices that did not run again "
            "soon afterwards are missing."
        )
    return notes


def too_few(reports: int, interval: float) -> list[str]:
    """A note if a typical `interval`, as a part of the whole range, is too wide to read."""
    unreadable = reports < _FEWEST_REPORTS or interval > _WIDEST_INTERVAL
    return [TOO_FEW] if reports and unreadable else []


def out_of_range(position: float) -> list[str]:
    """A note if a mean lies outside its metric's range, which runs from position 0 to 1."""
    note = (
        "Noise has taken the estimate outside the metric's range. It is left there, "
        "so that it stays unbiased."
    )
    return [] if 0 <= position <= 1 else [note]
