"""A metric's privacy in plain words, for `check`, consent notices and the dashboard."""

from deniable_shared import cost, renewal
from deniable_shared.metric import Metric
from deniable_shared.rounding import odds, rounded_up

_COMBINED = {"sum": "sum", "max": "largest", "last": "last", "union": "union"}


def what_is_sent(metric: Metric) -> str:
    size = f"{metric.report_size} byte{'s' * (metric.report_size != 1)}"
    return (
        f"Measures {metric.domain.describe()}. A report is {size}: {metric.mechanism.describe()}."
    )


def how_often(metric: Metric) -> str:
    count, period = metric.reports_per_day, metric.period
    reports = f"{count} report{'s' * (count != 1)}"
    always = metric.idle is not None and not renewal.can_run_out(metric)
    amount = f"{'exactly' if always else 'at most'} {reports}"
    sampled = (metric.one_in or 1) > 1
    if period == "install":
        return f"{amount} for as long as the app is installed"
    if period == "run" or (sampled and not period):
        unit = period or "event"
        each = f"one {unit} in {metric.one_in:,}" if sampled else "one run"
        return f"at most {reports} on a UTC day, {'each ' * (count != 1)}for {each}"
    unit = period if period in ("week", "month") else "UTC day"
    which = f"one {unit} in each {metric.one_in:,}, if it runs then" if sampled else None
    return f"{amount} {'on' if unit == 'UTC day' else 'in'} {which or f'a {unit} when it runs'}"


def price(metric: Metric) -> str:
    once, year = rounded_up(cost.epsilon_per_day(metric)), rounded_up(cost.epsilon_per_year(metric))
    if metric.period == "install":
        return f"epsilon {once} in all"
    return f"epsilon {year} a year and {once} a {_span(metric)}"


def _span(metric: Metric) -> str:
    return metric.period if metric.period in ("week", "month") else "day"


def what_it_costs(metric: Metric) -> list[str]:
    """Sentences on the privacy that a device spends, and on what is left unprotected."""
    if metric.retired:
        return ["It is retired: devices no longer record it."]
    sentences = [
        f"One report makes any value at most {odds(metric.epsilon)} times as likely as any other, "
        f"compared with what was known before (epsilon {rounded_up(metric.epsilon)}).",
        *_over_time(metric),
        _what_sending_shows(metric),
    ]
    if metric.keeps_raw_value:
        span = metric.period or "day"
        kept = f"The {_COMBINED[metric.combine or 'last']} of the {span}'s values"
        sentences.append(
            f"{'Whether it happened' if metric.type == 'event' else kept} is kept on the device, "
            f"raw, until the app runs after that {span}. A no deletes it."
        )
    if metric.segments:
        sentences.append(
            f"The device's segment ({', '.join(metric.segments)}) is sent in the clear, "
            "without any noise."
        )
    if metric.expires:
        sentences.append(f"Nothing is recorded after {metric.expires}.")
    return sentences


def _over_time(metric: Metric) -> list[str]:
    mechanism, span = metric.mechanism, _span(metric)
    sentences = [f"A device sends {how_often(metric)}, which costs up to {price(metric)}."]
    if renewal.can_run_out(metric):
        most, days = renewal.most_reports(metric, 1), renewal.interval(metric) / renewal.DAY
        sentences.append(
            f"It has an allowance of {most:,} report{'s' * (most != 1)}, and gets one back about "
            f"every {days:.3g} days."
        )
    if cost.protects_little(metric):
        sentences.append("That is too little noise to hide the value: treat it as exact.")
    if mechanism.permanent_epsilon is not None:
        sentences.append(
            "Any number of reports of one unchanging value cost at most epsilon "
            f"{rounded_up(mechanism.permanent_epsilon)} together. "
            "A change of value can show."
        )
    elif metric.lifetime_epsilon is not None:
        sentences.append(
            "It stops for good once a device has spent epsilon "
            f"{rounded_up(metric.lifetime_epsilon)}."
        )
    elif metric.period != "install":
        sentences.append(f"The cost adds up from {span} to {span}, with no lifetime limit.")
    if mechanism.fixed_answers:
        sentences.append("One device's reports can be linked to each other.")
    return sentences


def _what_sending_shows(metric: Metric) -> str:
    span = metric.period or "day"
    if metric.type == "cohort":
        return "That a report was sent shows only that the app ran."
    if metric.shows_events:
        when = span if metric.combine else "day"
        return (
            f"That a report was sent shows that the event happened that {when}, whatever the "
            "noise. If the app records only some answers, that gives the answer away."
        )
    if metric.mechanism.fixed_answers:
        return (
            f"Quiet {span}s are padded, but a {span} with an event is a change of value, "
            "which can show."
        )
    return f"Quiet {span}s are padded, so sending does not show that an event happened."
