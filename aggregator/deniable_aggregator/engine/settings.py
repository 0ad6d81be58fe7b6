"""What an operator chooses."""

import datetime
import time
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network
from typing import TYPE_CHECKING

from deniable_aggregator.engine.window import Window
from deniable_aggregator.runtime import limits
from deniable_aggregator.storage.grace import Policy
from deniable_aggregator.storage.months import Sizes, unsuperseded
from deniable_aggregator.storage.store import Series
from deniable_shared.errors import InputError
from deniable_shared.periods import date_of

if TYPE_CHECKING:  # it needs the extra `relay`
    from deniable_aggregator.credentials.gateway_keys import GatewayKeys


_date_of = lru_cache(1)(date_of)


def utc_today() -> datetime.date:
    """Every upload asks, so the date is made only once a day."""
    return _date_of(int(time.time()) // 86_400)


@dataclass(frozen=True)
class Settings:
    token: str = field(repr=False)  # may do everything
    late_days: int = limits.LATE_DAYS
    retention_days: int = limits.RETENTION_DAYS
    today: Callable[[], datetime.date] = utc_today
    read_token: str | None = field(default=None, repr=False)
    upload_token: str | None = field(default=None, repr=False)
    publish_token: str | None = field(default=None, repr=False)
    rate_limit: int = limits.RATE_LIMIT  # 0 for none
    address_cap: int = limits.ADDRESS_CAP  # 0 for none
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = ()
    query_bytes: int = limits.MAX_QUERY_BYTES
    gateway_keys: "GatewayKeys | None" = None
    trusted_relays: tuple[IPv4Network | IPv6Network, ...] = ()
    history_months: int = 0
    confirmed_dates: Container[datetime.date] = ()  # on which the clock is known to be right

    def __post_init__(self) -> None:
        if self.retention_days < self.late_days:
            raise InputError(
                f"--retention-days ({self.retention_days}) is below --late-days "
                f"({self.late_days}): a late report would be accepted and then deleted"
            )

    def policy(self) -> Policy:
        today = self.today().toordinal()
        return Policy(today, self.retention_days, self.late_days, self.history_months)

    def window(self) -> Window:
        return Window(self.today(), self.late_days, self.retention_days)

    def unexpired(self, stored: Sizes) -> dict[Series, int]:
        """An expired day leaves every answer at once, however long it takes to be deleted."""
        oldest = self.policy().horizon.monthly
        return {it: size for it, size in unsuperseded(stored).items() if it.day >= oldest}
