"""The way by which an upload may leave, which is stored with it.

A route is text: empty for straight to the aggregator, and otherwise a kind and a host, followed by
whatever else that kind needs. A run sends only the uploads that its own manifest's route carries.
"""

import math
from fractions import Fraction
from functools import lru_cache

from deniable._privacy.queue import DeviceState
from deniable._source import ManifestFile
from deniable_shared.errors import InputError
from deniable_shared.manifest import Manifest
from deniable_shared.urls import split_url

DIRECT = ""


def route_of(manifest: Manifest) -> str:
    if via := manifest.shuffler:
        path, key = split_url(via.url).path or "/", via.key.encode().hex()
        return f"shuffler {via.host} {path} {key} {via.digest} {via.message_size} {via.epsilon}"
    return f"relay {manifest.relay.host}" if manifest.relay else DIRECT


def carrier(route: str) -> str:
    """Its kind and host, which see the device's address."""
    return " ".join(route.split()[:2])


def carries(route: str, made_for: str) -> bool:
    """A relay also takes what was made to go direct: at worst it passes the address on."""
    return carrier(route) == carrier(made_for) or (not made_for and route.startswith("relay"))


def may_move_to(route: str, made_for: str) -> bool:
    """Whether what was recorded for one route may take another, which hides it no worse."""
    return carries(route, made_for) and _shuffled_epsilon(route) <= _shuffled_epsilon(made_for)


def _shuffled_epsilon(route: str) -> Fraction | float:
    """The last field of a shuffler's route. Other routes promise none."""
    return Fraction(route.split()[-1]) if route.startswith("shuffler") else math.inf


def unstated_route(manifest: bytes | None) -> str:
    """That of uploads which have none, given the manifest that was last run.

    Version 0.1 stores no route, and its uploads were made for that manifest's relay.
    """
    return _relay_in(manifest) if manifest and b"relay" in manifest else DIRECT


@lru_cache(maxsize=2)
def _relay_in(manifest: bytes) -> str:
    try:
        parsed = ManifestFile("", manifest).parse()
    except InputError:
        return "relay (unknown)" if b"[relay]" in manifest else DIRECT
    return route_of(parsed) if parsed.relay else DIRECT


def keys_in(device: DeviceState) -> list[str]:
    return [*device.uploads, *(it.upload.key for it in device.running.values())]


def adopted(device: DeviceState, routes: dict[str, str], manifest: Manifest) -> dict[str, str]:
    """The running values that go on under this manifest's route, though made for another.

    Any change to an app's metrics changes its shuffler's digest. A running value has never left,
    so it can join the new batches instead, if they hide its metric and segment no worse.
    """
    route, found = route_of(manifest), {}
    for name, (_, _, upload) in device.running.items():
        metric = manifest.metrics.get(name)
        same = metric and not metric.retired and metric.fingerprint == upload.fingerprint
        declared = metric and upload.segment in ("", *metric.segments)
        if same and declared and may_move_to(route, routes[upload.key]):
            found[upload.key] = route
    return found


def closed_to_others(device: DeviceState, routes: dict[str, str], route: str) -> DeviceState:
    """Seal all that was made for another route, so that no event of this one joins it."""
    running = {k: it for k, it in device.running.items() if routes[it.upload.key] == route}
    ended = [it.upload for name, it in device.running.items() if name not in running]
    others = [it for it in device.uploads.values() if routes[it.key] != route]
    sealed = (it._replace(ranks=None) for it in (*others, *ended))
    return device._replace(running=running).with_uploads(*sealed)
