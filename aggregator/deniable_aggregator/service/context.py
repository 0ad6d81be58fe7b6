"""What every route needs."""

from dataclasses import dataclass, field

from aiohttp import web

from deniable_aggregator.engine.cache import Cache
from deniable_aggregator.engine.capping import Capping
from deniable_aggregator.engine.catalogue import Catalogue, Served
from deniable_aggregator.engine.committer import Committer
from deniable_aggregator.engine.integrity import Integrity
from deniable_aggregator.engine.settings import Settings
from deniable_aggregator.engine.store_source import StoreSource
from deniable_aggregator.service.http.bodies import Bodies
from deniable_aggregator.service.http.throttle import Throttle
from deniable_aggregator.service.process.compute import Compute
from deniable_aggregator.service.process.meter import Meter
from deniable_aggregator.storage.grace import Memory
from deniable_aggregator.storage.retention import SpecialDays
from deniable_aggregator.storage.store import Store


@dataclass
class Context:
    settings: Settings
    store: Store
    catalogue: Catalogue
    meter: Meter
    throttle: Throttle
    capping: Capping
    committer: Committer
    compute: Compute
    special_days: SpecialDays  # as last seen
    retention: Memory  # as last seen
    bodies: Bodies = field(default_factory=Bodies)
    cache: Cache = field(default_factory=Cache)
    backlog_bytes: int = 0  # as last seen
    integrity: Integrity = field(init=False)

    def __post_init__(self) -> None:
        self.integrity = Integrity(self.store, self.catalogue)

    def capped_address(
        self, request: web.BaseRequest, spare_relays: bool = False, known: bytes | None = None
    ) -> bytes | None:
        """The address that a tokenless upload counts against, unless the cap spares it."""
        if not self.settings.address_cap:
            return None
        return self.throttle.senders.public(request, spare_relays, known)

    def source(self, served: Served) -> StoreSource:
        return StoreSource(self.store, self.integrity, served, self.settings, self.cache)


CONTEXT = web.AppKey("context", Context)
