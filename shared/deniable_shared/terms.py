"""What a yes covers: for each metric, the limits that it keeps to and the facts that it reveals.

Terms are JSON data, since a device stores them with the yes. docs/specification/rules.md
specifies them.
"""

import datetime
from collections.abc import Mapping
from fractions import Fraction
from typing import TypedDict

from deniable_shared.cost import reports_per_year
from deniable_shared.manifest import Manifest
from deniable_shared.metric import Metric

_ADDRESS_AT = "address at"
_SEGMENT = "segment"


class Terms(TypedDict):
    limits: dict[str, str]  # exact fractions; a limit that is absent is infinite
    reveals: list[str]


def collected(manifest: Manifest, today: datetime.date) -> list[Metric]:
    """The metrics that devices still record."""
    metrics = manifest.metrics.values()
    return [it for it in metrics if not it.retired and today <= (it.expires or today)]


def _address_fact(manifest: Manifest) -> str:
    between = manifest.relay or manifest.shuffler
    return f"{_ADDRESS_AT} {between.host}" if between else "address"


def _label_fact(label: str) -> str:
    return f"{_SEGMENT} {label}"


def metric_terms(manifest: Manifest, metric: Metric) -> Terms:
    """A manifest key that changes what a user gives up belongs in one of these two tables."""
    limits = {
        "epsilon": metric.mechanism.epsilon,
        "shuffled_epsilon": manifest.shuffler and manifest.shuffler.epsilon,
        # A report that is noisier of itself gets fewer dummies, and a year of those can cost more.
        "minus_epsilon": manifest.shuffler and -metric.mechanism.epsilon,
        "reports_per_day": metric.reports_per_day,
        "reports_per_year": reports_per_year(metric),
        "epsilon_per_year": metric.epsilon_per_year,
        "lifetime_epsilon": metric.lifetime_epsilon,
        "permanent_epsilon": metric.mechanism.permanent_epsilon,
        "expires": metric.expires and int(f"{metric.expires:%Y%m%d}"),
    }
    reveals = {
        _address_fact(manifest): True,
        "events": metric.shows_events,
        f"fixed answers {metric.fingerprint}": metric.mechanism.fixed_answers,
        "running value": metric.keeps_raw_value,
        **dict.fromkeys(map(_label_fact, metric.segments), True),
    }
    return Terms(
        limits={name: str(limit) for name, limit in limits.items() if limit is not None},
        reveals=[*metric.domain.subjects(), *(fact for fact, holds in reveals.items() if holds)],
    )


def terms_of(manifest: Manifest, today: datetime.date) -> dict[str, Terms]:
    """What a yes covers if it is given today."""
    return {metric.name: metric_terms(manifest, metric) for metric in collected(manifest, today)}


def lacks_labels(agreed: Mapping[str, Terms]) -> bool:
    """Whether stored terms allow a segment without naming its labels, as 0.1 wrote them."""
    return any(_SEGMENT in terms["reveals"] for terms in agreed.values())


def with_labels(agreed: Mapping[str, Terms], manifest: Manifest) -> dict[str, Terms]:
    """Such terms take the labels of `manifest`, and from then on no others."""

    def named(name: str, fact: str) -> list[str]:
        labels = manifest.metrics[name].segments if name in manifest.metrics else ()
        return [*map(_label_fact, labels)] if fact == _SEGMENT else [fact]

    return {
        name: Terms(
            limits=terms["limits"],
            reveals=[each for fact in terms["reveals"] for each in named(name, fact)],
        )
        for name, terms in agreed.items()
    }


def covers(agreed: Terms, asked: Terms) -> bool:
    new = set(asked["reveals"]) - set(agreed["reveals"])
    if "address" in agreed["reveals"]:  # a second party can do no worse than pass the address on
        new = {fact for fact in new if not fact.startswith(_ADDRESS_AT)}
    return not new and all(
        name in asked["limits"] and Fraction(asked["limits"][name]) <= Fraction(limit)
        for name, limit in agreed["limits"].items()
    )


def uncovered(
    manifest: Manifest, agreed: Mapping[str, Terms], today: datetime.date
) -> frozenset[str]:
    """The metrics that are new, or ask for more than was agreed."""
    return frozenset(
        name
        for name, asked in terms_of(manifest, today).items()
        if name not in agreed or not covers(agreed[name], asked)
    )


def withholding(manifest: Manifest, agreed: Mapping[str, Terms], today: datetime.date) -> Manifest:
    """The manifest that a device runs until a new yes: without the labels and metrics it lacks."""
    if not manifest.ask_again:
        return manifest
    metrics = dict(manifest.metrics)
    for name in metrics.keys() & agreed.keys():
        facts = agreed[name]["reveals"]
        labels = tuple(it for it in metrics[name].segments if _label_fact(it) in facts)
        if labels != metrics[name].segments:
            metrics[name] = metrics[name].__replace__(segments=labels)
    names = uncovered(manifest.__replace__(metrics=metrics), agreed, today)
    kept = {name: it for name, it in metrics.items() if name not in names}
    cap = manifest.epsilon_per_day or manifest.daily_cost  # those left out may have spent today
    return manifest.__replace__(metrics=kept, withheld=names, epsilon_per_day=cap)
