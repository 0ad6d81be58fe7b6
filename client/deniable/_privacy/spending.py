"""Events become reports: the one place where budget is spent and noise is drawn.

The caller stores the result in one transaction, so no report exists on disk without its charge.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import cast

from deniable._policy import ClientPolicy
from deniable._privacy.budget import daily_cap, day_of
from deniable._privacy.drops import Drop
from deniable._privacy.events import EventBuffer, RankedEvent, UnpaidReport
from deniable._privacy.queue import DeviceState, advance
from deniable._privacy.randomizers import device_report
from deniable._privacy.randomizers.noise import RandomSource
from deniable._privacy.running import RunningValue, running_days
from deniable._privacy.sampling import PADDING, QueuedUpload, Schedule, with_reports
from deniable_shared.domains.base import Encoded
from deniable_shared.manifest import Manifest
from deniable_shared.metric import Metric

EventBatch = Mapping[EventBuffer, Sequence[RankedEvent]]  # by arrival, and each by rank


class Spender:
    """Holds what is fixed for a run. Its methods return a new state, and change nothing."""

    def __init__(self, manifest: Manifest, labels: Sequence[object], policy: ClientPolicy) -> None:
        self._cap, self._labels, self._policy = daily_cap(manifest), labels, policy
        self._metrics = manifest.metrics
        # The metrics that report whether or not the app records anything.
        self.padded = [it for it in manifest.metrics.values() if not it.shows_events]

    def within(self, covered: Manifest) -> "Spender":
        """For the part of its manifest that a later yes covers."""
        return Spender(covered, self._labels, self._policy)

    def commit(
        self, device: DeviceState, batch: EventBatch, now: float, noise: RandomSource
    ) -> DeviceState:
        for day in dict.fromkeys([*(it.day for it in batch if batch[it]), day_of(now)]):
            device = device.turned_to(day, self._policy)
            # Padding first: where the budget is short, events must not decide who gets it.
            for metric in self.padded:
                if metric.type == "cohort":
                    device = self._report_age(device, metric, now, noise)
                elif not metric.ends_run:
                    device = self.spend(device, metric, (), now, noise)
            for buffer, events in batch.items():
                if not events or buffer.day != day:
                    continue
                if covered := self._metrics.get(buffer.metric.name):
                    device = self.spend(device, covered, events, now, noise)
                else:
                    lost = sum(event.merged for event in events)
                    device = device.counting({Drop.AWAITING_CONSENT: lost})
        return advance(device, now, self._policy)

    def spend(
        self,
        device: DeviceState,
        metric: Metric,
        events: Sequence[RankedEvent],
        now: float,
        noise: RandomSource,
    ) -> DeviceState:
        """Add the events, lowest rank first, to the ledger's open day as far as it allows."""
        declared = (it for label in self._labels for it in metric.segments if it == label)
        segment = next(declared, "")
        if metric.keeps_raw_value:
            return self._combine(device, metric, segment, events, now, noise)
        kind, day = device.schedule(metric), device.ledger.day
        found = _unsealed(device, metric, kind, segment)
        if found and not events:
            return device
        allowed, limit = device.allowance(metric, self._cap)
        draw = partial(draw_report, metric, device.secret, noise)
        unpaid = [(event.rank, partial(draw, cast(Encoded, event.value))) for event in events]
        if kind is not Schedule.PADDED:
            paid, unpaid = unpaid[:allowed], unpaid[allowed:]
            if unpaid and limit is Drop.DAILY_LIMIT and metric.sample == "fair":
                device = device._replace(history=device.history.overflowing(metric, day))
        elif found is None and allowed == metric.reports_per_day:
            paid = [(PADDING, partial(draw, metric.domain.encode(metric.idle)))] * allowed
        else:
            paid = []  # a padded day is all of its reports or none
        if paid:
            device = device._replace(ledger=device.ledger.charged(metric, len(paid), self._policy))
        upload = found or QueuedUpload.begin(metric, kind, day, segment, now, noise, self._policy)
        upload, left_out = with_reports(upload, paid, unpaid, noise)
        return (device.with_uploads(upload) if upload.body else device).counting({limit: left_out})

    def _report_age(
        self, device: DeviceState, metric: Metric, now: float, noise: RandomSource
    ) -> DeviceState:
        """A cohort's one event in each period. An old device reports too, or silence would tell."""
        if not device.ledger.allowance(metric, self._cap)[0]:
            return device
        days = device.installed, device.ledger.day
        device = device._replace(history=device.history.following(metric, *days))
        if not device.allowance(metric, self._cap)[0]:
            return device
        age = metric.domain.encode(metric.domain.plain(device.history.age(metric, *days)))
        return self.spend(device, metric, [RankedEvent(0, 0, age)], now, noise)

    def _combine(
        self,
        device: DeviceState,
        metric: Metric,
        segment: str,
        events: Sequence[RankedEvent],
        now: float,
        noise: RandomSource,
    ) -> DeviceState:
        """Pay for the period's report if nothing has, and add the events to its running value."""
        allowed, limit = device.allowance(metric, self._cap)
        running = device.running.get(metric.name)
        if running is None and allowed:
            kind, days = Schedule.of(metric), running_days(metric, device.ledger.day)
            upload = QueuedUpload.begin(metric, kind, days[-1], segment, now, noise, self._policy)
            running = RunningValue(days[0], None, upload._replace(ranks=[0]))
            device = device._replace(ledger=device.ledger.charged(metric, 1, self._policy))
        elif (
            not running or running.upload.fingerprint != metric.fingerprint or limit is Drop.EXPIRED
        ):
            return device.counting({limit: sum(event.merged for event in events)})
        elif not events:
            return device
        draw = partial(draw_report, metric, device.secret, noise)
        running = running.adding(metric, (event.value for event in events), draw)
        return device._replace(running={**device.running, metric.name: running})


def _unsealed(
    device: DeviceState, metric: Metric, kind: Schedule, segment: str
) -> QueuedUpload | None:
    """The upload that new reports join. A day's one sample keeps the segment it began with."""
    wanted = (metric.name, metric.fingerprint, device.ledger.day, kind)
    for it in device.uploads.values():
        same = it.ranks is not None and (it.metric, it.fingerprint, it.day, it.kind) == wanted
        if same and (kind is not Schedule.PROMPT or it.segment == segment):
            return it
    return None


def draw_report(metric: Metric, secret: bytes, noise: RandomSource, value: Encoded) -> bytes:
    if isinstance(value, UnpaidReport):
        return value.report
    try:
        return device_report(metric, value, secret, noise)
    except Exception:
        # A fault that only some values meet must not show in whether a report is sent.
        return device_report(metric, metric.domain.encode(None), secret, noise)
