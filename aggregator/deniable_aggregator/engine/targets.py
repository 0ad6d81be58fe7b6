"""What an upload's URL names. Devices all send the same few URLs, so each is resolved once."""

import asyncio
import datetime
import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from deniable_aggregator.engine.catalogue import Catalogue, Definition
from deniable_aggregator.engine.committer import Committer
from deniable_aggregator.engine.refusals import Conflict, Retired
from deniable_aggregator.engine.settings import Settings
from deniable_aggregator.engine.window import Window, digest_day
from deniable_aggregator.model.parsing import parse_day
from deniable_aggregator.storage.grace import Memory
from deniable_aggregator.storage.retention import SpecialDays
from deniable_aggregator.storage.store import Series, Upload
from deniable_shared.errors import InputError
from deniable_shared.text import quote, suggest

KEY = "[0-9a-fA-F]{32}"
_KEY_IN_URL = re.compile(f"key=(?<=[?&]key=)({KEY})(?![^&])")
_PARAMETERS = ("fingerprint", "day", "segment", "key")
# Percent-encoding gives one target endless spellings, so only so many are kept.
_REMEMBERED = 8192


class Conditions(Protocol):
    """What decides whether an upload is taken. The last three are as they were last seen."""

    settings: Settings
    catalogue: Catalogue
    committer: Committer
    special_days: SpecialDays
    retention: Memory
    backlog_bytes: int


@dataclass(frozen=True, slots=True)
class Target:
    series: Series
    definition: Definition
    report_size: int
    digest_day: str
    digest_prefix: bytes
    earlier_prefixes: tuple[bytes, ...]
    meter_key: tuple[str, ...]
    # It holds for as long as these three do.
    today: datetime.date
    edition: object
    special_days: SpecialDays

    def upload(self, key: str, reports: bytes) -> Upload:
        sent = key.lower().encode() + reports
        digest = hashlib.sha256(self.digest_prefix + sent).digest()
        forms = self.earlier_prefixes
        earlier = forms and tuple([hashlib.sha256(each + sent).digest() for each in forms])
        return Upload(self.series, digest, reports, self.digest_day, earlier)


def _prefixes(series: Series, kept_with: str, special: SpecialDays) -> list[bytes]:
    """What an upload's digest starts with, then what it did in earlier releases.

    A stored digest must be made again for as long as it is kept, so these can never change.
    """
    place = f"{series.app}/{series.metric}/{series.fingerprint}/{series.day}/{series.segment}"
    first, since = f"{place}/".encode(), f"{place}//".encode()
    if series.day not in special.inherited:
        return [since]
    return [since, first] if kept_with == series.day else [since, first, since]


def split_key(url: str) -> tuple[str, str | None]:
    """The URL with a space in place of its idempotency key, and the key."""
    found = _KEY_IN_URL.search(url)
    if found is None:
        return url, None
    return f"{url[: found.start(1)]} {url[found.end() :]}", found[1]


class Targets:
    def __init__(self, conditions: Conditions) -> None:
        self._conditions = conditions
        self._catalogue = conditions.catalogue
        self._settings = conditions.settings
        self._by_url: dict[str, Target] = {}

    def known(self, url: str) -> Target | None:
        """`url` is as `split_key` leaves it."""
        target = self._by_url.get(url)
        if (
            target is not None
            and target.edition is self._catalogue.metrics
            and target.today == self._settings.today()
            and target.special_days is self._conditions.special_days
        ):
            return target
        return None

    async def resolve(
        self, url: str, app: str, metric: str, parameters: Iterable[tuple[str, str]]
    ) -> Target:
        """The target of a whole URL, given its decoded parts."""
        url, key = split_key(url)
        edition, window = self._catalogue.metrics, self._settings.window()
        special = self._conditions.special_days
        served = self._catalogue.find(app, metric)
        if served.retired:
            raise Retired("this metric is retired and takes no more reports")
        query: dict[str, str] = {}
        for name, value in parameters:
            if name not in _PARAMETERS:
                raise InputError(f"unknown parameter {quote(name)}; {suggest(name, _PARAMETERS)}")
            if name in query:
                raise InputError(f"the {name} parameter is given twice")
            query[name] = value
        if query.get("key") != key:
            raise InputError("the key parameter must be 32 hex digits")
        for name in ("fingerprint", "day"):
            if name not in query:
                raise InputError(f"the {name} parameter is missing")
        definition = served.definition(query["fingerprint"])
        if definition.text is None:
            await asyncio.to_thread(
                lambda: (definition.estimator, definition.period)
            )  # which reads the store
        day, period = parse_day("day", query["day"]), definition.period
        self._check_day(window, period, day)
        kept_with = digest_day(period, day).isoformat()
        if special.refuses(day.isoformat(), kept_with):
            raise InputError(
                f"day {day} is closed: its uploads were forgotten under an earlier release, or a "
                "shorter --late-days or --retention-days, so a repeat would be counted twice",
            )
        segment = query.get("segment", "")
        if segment and segment not in definition.segments:
            raise Conflict(f"segment {quote(segment)} is not declared for this metric")
        series = Series(*definition.key, definition.fingerprint, day.isoformat(), segment)
        prefix, *earlier = _prefixes(series, kept_with, special)
        target = Target(
            series=series,
            definition=definition,
            report_size=definition.report_size,
            digest_day=kept_with,
            digest_prefix=prefix,
            earlier_prefixes=tuple(earlier),
            meter_key=("reports", *definition.key),
            today=window.today,
            special_days=special,
            edition=edition,
        )
        if len(self._by_url) >= _REMEMBERED:
            self._by_url.clear()
        if url.startswith("/") and len(url) < 512:
            self._by_url[url] = target
        return target

    def _check_day(self, window: Window, period: str | None, day: datetime.date) -> None:
        """A device drops an upload after a 400, and keeps it after a 409."""
        memory, now = self._conditions.retention, self._settings.policy()
        if (day - window.today).days > 1:
            detail, in_doubt = f"day {day} is after tomorrow, in UTC", now.day < memory.latest_day
        elif window.is_complete(period, day):
            detail = f"day {day} took uploads until {window.last_day(period, day)}, in UTC"
            settled = memory.settled
            before = Window(
                datetime.date.fromordinal(settled.day), settled.late_days, settled.retention_days
            )
            in_doubt = memory.is_in_doubt(now) and not before.is_complete(period, day)
        else:
            return
        if in_doubt:
            raise Conflict(f"{detail}; the aggregator's clock or --late-days may be wrong")
        raise InputError(detail)
