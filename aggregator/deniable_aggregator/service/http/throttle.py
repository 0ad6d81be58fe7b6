"""The rate limit: how often one address may ask without a token.

An address picks one of a fixed number of slots by a hash whose key dies with the process. A slot
holds one number: the time at which it will have its whole allowance back (the generic cell rate
algorithm). So the table never grows, holds no address, and is shared by forked workers. Two of
them can race for a slot, which at worst lets one request go uncharged.
"""

import math
import mmap
import os
import time

from aiohttp import web

from deniable_aggregator.engine.settings import Settings
from deniable_aggregator.runtime.logs import warn_seldom
from deniable_aggregator.service.http.problems import Problem
from deniable_aggregator.service.http.senders import Senders, packed

# Eight megabytes. One address in a million shares its allowance with a given other.
_SLOTS = 2**20
_HOUR = 3600.0


class Throttle:
    def __init__(self, settings: Settings) -> None:
        self.senders = Senders(settings.trusted_proxies, settings.trusted_relays)
        self._limit = settings.rate_limit
        self._cost = _HOUR / self._limit if self._limit else 0.0
        self._key = os.urandom(16)
        self._rested = memoryview(mmap.mmap(-1, _SLOTS * 8)).cast("d")

    def slot_of(self, peer: str) -> int | None:
        """The slot of a connection's other end, or None if that is a trusted proxy or relay."""
        address, senders = packed(peer), self.senders
        trusted = address in senders.proxies or address in senders.relays
        return None if trusted else self._slot(address)

    def charge(self, request: web.BaseRequest, spare_relays: bool = False) -> bytes:
        """Count one request against its sender and give that address, or raise a 429."""
        address = self.senders.of(request)
        if not self._limit or (spare_relays and address in self.senders.relays):
            return address
        slot = self._slot(address)
        now = time.monotonic()
        rested = self._rested[slot]
        wait = rested - now - (_HOUR - self._cost)
        if wait > 0:
            if spare_relays:
                warn_seldom("a relay seems to have met the rate limit; see --trusted-relay")
            elif self.senders.hidden_by_proxy(request):
                warn_seldom("a proxy seems to have met the rate limit; see --trusted-proxy")
            detail = f"this address is over the limit of {self._limit:,} requests an hour"
            raise Problem(429, detail, {"Retry-After": str(math.ceil(wait))})
        self._rested[slot] = (rested if rested > now else now) + self._cost
        return address

    def _slot(self, address: bytes) -> int:
        # One IPv6 subscriber has the whole of a /64.
        return hash(self._key + address[:8]) % _SLOTS
