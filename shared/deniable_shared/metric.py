"""One metric of a manifest: its domain, its mechanism and its limits."""

import datetime
import hashlib
import json
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any, Literal

from deniable_shared import limits
from deniable_shared.catalog import (
    TYPES,
    default_mechanism,
    domain_class,
    mechanism_class,
    mechanisms_for,
)
from deniable_shared.domains.base import Domain, Held
from deniable_shared.errors import ManifestError
from deniable_shared.frozen import Frozen
from deniable_shared.mechanisms.base import Mechanism, MechanismRequest
from deniable_shared.periods import SPANS
from deniable_shared.rounding import rounded_up
from deniable_shared.section import Section
from deniable_shared.text import NAME, NAME_RULE, quote
from deniable_shared.timing import Timing, read_timing

_KEYS = (
    *("type", "description", "epsilon", "permanent_epsilon", "mechanism", "parameters"),
    *("epsilon_per_year", "lifetime_epsilon", "expires", "segments", "retired"),
    *("publish_epsilon", "publish_delta"),
    *Timing._fields,
)
# Budgets that add up over many reports or releases need no tight bound.
_MAX_BUDGET = 10**9


class Metric(Frozen, eq=False):
    """One thing that an app measures. Get one from `load_manifest(...).metrics`."""

    app: str
    name: str
    description: str
    domain: Domain
    mechanism: Mechanism
    reports_per_day: int
    epsilon_per_year: Fraction | None  # the declared limit, which `renewal.py` keeps
    lifetime_epsilon: Fraction | None
    expires: datetime.date | None  # the last UTC day on which devices record it
    sample: str  # which of a day's events are kept: "fair", "first" or "uniform"
    idle: object | None  # the value that pads a day to exactly `reports_per_day`
    period: str | None  # one of `PERIODS`: a device sends at most one report in each
    combine: str | None  # how the values of a day, or of a period, become one report
    one_in: int | None  # each event, or else each period, has one chance in this many
    segments: tuple[str, ...]
    retired: bool
    publish_epsilon: Fraction | None
    publish_delta: Fraction | None
    # The manifest's table as JSON data, from which `parse_metric` builds the same metric again.
    definition: Mapping[str, Any]

    @property
    def type(self) -> str:
        return self.domain.type

    @property
    def epsilon(self) -> float:
        """The privacy loss of one report."""
        return float(self.mechanism.epsilon)

    @property
    def report_size(self) -> int:
        """Bytes in one report, whatever its value."""
        return self.mechanism.report_size

    @property
    def epsilon_per_day(self) -> Fraction:
        """The most that one device can spend on this metric in a day."""
        return Fraction(0) if self.retired else self.mechanism.epsilon * self.reports_per_day

    @property
    def represents(self) -> Literal["devices", "device_days", "runs", "events"]:
        """What a report stands for. `reports_per_day` caps each device's runs and events."""
        if self.period in SPANS:
            return "devices"
        if self.period == "run":
            return "runs"
        several = self.reports_per_day > 1 and self.idle is None
        return "events" if several or (self.one_in and not self.period) else "device_days"

    @property
    def needs_return(self) -> bool:
        """Whether every report leaves only once the app runs after the report's day or period."""
        waits = bool(self.combine) or self.idle is not None
        return self.sample == "uniform" or (waits and self.period != "run")

    @property
    def ends_run(self) -> bool:
        """Whether its report is made as the run ends, of a value that stays in memory."""
        return self.period == "run" and bool(self.combine)

    @property
    def keeps_raw_value(self) -> bool:
        """Whether a device stores a running value."""
        return self.period != "run" and bool(self.combine)

    @property
    def shows_events(self) -> bool:
        """Whether a report is sent only if the app records something."""
        return self.idle is None and self.type != "cohort"

    def combined(self, earlier: Held | None, later: Held | None) -> Held | None:
        """Two running values as one. None, for a value of the wrong kind, changes nothing."""
        if earlier is None or later is None:
            return later if earlier is None else earlier
        return self.domain.combine(self.combine or "last", earlier, later)

    def identity(self) -> dict[str, object]:
        """All that gives reports their meaning, in strings and integers only."""
        return {
            "domain": {"type": self.domain.type, **self.domain.identity()},
            "mechanism": {"name": self.mechanism.name, **self.mechanism.identity()},
            "version": 1,
            **({"period": self.period} if self.period else {}),
            **({"combine": self.combine} if self.combine else {}),
            **({"one_in": self.one_in} if self.one_in else {}),
        }

    @cached_property
    def fingerprint(self) -> str:
        """16 hex digits that differ between metrics whose reports cannot be added up."""
        text = json.dumps(
            self.identity(), sort_keys=True, separators=(",", ":"), ensure_ascii=False
        )
        return hashlib.sha256(text.encode()).hexdigest()[:16]


def parse_metric(app: str, name: str, table: Mapping[str, Any]) -> Metric:
    """Build a metric from its table. Errors name the cause; the caller adds the place."""
    section = Section(table)
    if "type" not in section:
        # A misspelt "type" deserves its "did you mean" before the complaint that it is missing.
        section.allow_only([*_KEYS, *(key for kind in TYPES for key in domain_class(kind).keys)])
    kind = domain_class(section.choice("type", tuple(TYPES)))
    section.allow_only([*_KEYS, *kind.keys])
    domain = kind.parse(section)
    expires = _expires(section)
    metric = Metric(
        app=app,
        name=name,
        description=section.text("description", ""),
        domain=domain,
        mechanism=_mechanism(section, domain),
        **read_timing(section, domain)._asdict(),
        epsilon_per_year=section.optional_number(
            "epsilon_per_year", limits.MIN_EPSILON, _MAX_BUDGET
        ),
        lifetime_epsilon=section.optional_number(
            "lifetime_epsilon", limits.MIN_EPSILON, _MAX_BUDGET
        ),
        expires=expires,
        segments=_segments(section),
        retired=section.flag("retired"),
        publish_epsilon=section.optional_number("publish_epsilon", Fraction(1, 10**6), _MAX_BUDGET),
        publish_delta=section.optional_number("publish_delta", 0, Fraction(1, 100)),
        definition={**table, "expires": expires.isoformat()} if expires else dict(table),
    )
    _check_budgets(metric)
    return metric


def _mechanism(section: Section, domain: Domain) -> Mechanism:
    request = MechanismRequest(section)
    if "mechanism" in section:
        name = section.choice("mechanism", mechanisms_for(domain))
    else:
        name = default_mechanism(domain, request.epsilon())
    kind = mechanism_class(name)
    if not kind.fixed_answers and "permanent_epsilon" in section:
        fixed = [each for each in mechanisms_for(domain) if mechanism_class(each).fixed_answers]
        choices = "".join(f', or choose fixed answers with mechanism = "{each}"' for each in fixed)
        raise ManifestError(
            f"permanent_epsilon does not apply to {name}: its noise is always new. "
            f"Bound the total with lifetime_epsilon instead{choices}"
        )
    request.parameters.allow_only(kind.parameters)
    return kind.build(domain, request)


def _expires(section: Section) -> datetime.date | None:
    if "expires" not in section:
        return None
    try:
        return datetime.date.fromisoformat(str(section.get("expires")))
    except ValueError:
        raise section.wrong("expires", "a date such as 2030-12-31") from None


def _segments(section: Section) -> tuple[str, ...]:
    if "segments" not in section:
        return ()
    segments = section.strings("segments", limits.MAX_SEGMENTS)
    for segment in segments:
        if not NAME.fullmatch(segment):
            raise ManifestError(f"segment {quote(segment)} must be {NAME_RULE}")
    return segments


def _check_budgets(metric: Metric) -> None:
    mechanism = metric.mechanism
    if mechanism.fixed_answers and metric.reports_per_day != 1:
        raise ManifestError(f"{mechanism.name} has fixed answers, so reports_per_day must be 1")
    # A padded day is all of its reports or none.
    padded = metric.idle is not None and not metric.combine
    least = mechanism.epsilon * (metric.reports_per_day if padded else 1)
    if metric.epsilon_per_year is not None:
        if metric.period not in (None, "run"):
            raise ManifestError(
                f"epsilon_per_year would skip the {metric.period}s of regular users; remove it, "
                "and spend less with one_in or a longer period"
            )
        if metric.epsilon_per_year < 2 * least:
            raise ManifestError(
                "a device has only half of epsilon_per_year at once, so nothing could ever be "
                f"sent; raise it to {rounded_up(2 * least, 12)}"
            )
    if metric.lifetime_epsilon is not None:
        if mechanism.fixed_answers:
            raise ManifestError(
                f"{mechanism.name} has fixed answers: use permanent_epsilon, not lifetime_epsilon"
            )
        if metric.lifetime_epsilon < least:
            raise ManifestError(
                f"lifetime_epsilon is below {rounded_up(least, 12)}, so nothing could ever be sent"
            )
    if metric.lifetime_epsilon is not None and metric.type == "cohort":
        least = mechanism.epsilon * metric.definition["periods"]
        if metric.lifetime_epsilon < least:
            raise ManifestError(
                "a device that has spent its lifetime_epsilon would seem to have left; raise it "
                f"to {rounded_up(least, 12)}, which is periods times epsilon"
            )
    if metric.publish_delta is not None and metric.publish_epsilon is None:
        raise ManifestError("publish_delta needs publish_epsilon")
