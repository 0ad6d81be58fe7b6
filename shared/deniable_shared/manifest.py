"""The manifest: one TOML file that ships inside the app and is given to the aggregator."""

import os
import tomllib
from collections.abc import Callable, Mapping
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Protocol

from deniable_shared import cost, limits
from deniable_shared.errors import ManifestError
from deniable_shared.frozen import Frozen
from deniable_shared.metric import Metric, parse_metric
from deniable_shared.relay import Relay, parse_relay
from deniable_shared.rounding import rounded_up
from deniable_shared.section import Section
from deniable_shared.text import NAME, NAME_RULE, decode_file, printable, quote

if TYPE_CHECKING:
    from deniable_shared.shuffling.protocol import Shuffler


class Resource(Protocol):
    """A file from `importlib.resources`, which may lie inside a zip archive."""

    def read_bytes(self) -> bytes: ...


ManifestSource = str | os.PathLike[str] | Resource


class Manifest(Frozen, eq=False):
    """An app's metrics, by name, and the most that they may cost a device."""

    app: str
    metrics: Mapping[str, Metric]
    epsilon_per_day: Fraction | None  # the declared cap, if there is one
    epsilon_per_year: Fraction | None = None  # likewise
    ask_again: bool = True  # what a stored yes does not cover stays silent
    withheld: frozenset[str] = frozenset()  # left out of `metrics` on a device, until a new yes
    relay: Relay | None = None  # if there is one, every upload goes through it
    shuffler: "Shuffler | None" = None  # the same, in place of a relay

    @property
    def daily_cost(self) -> Fraction:
        """What a device spends on a day when it sends all that it may."""
        return sum((metric.epsilon_per_day for metric in self.metrics.values()), Fraction(0))


def load_manifest(source: ManifestSource) -> Manifest:
    """Read and validate a manifest. `ManifestError` names the file, the metric and the cause.

    >>> load_manifest("telemetry.toml").metrics["emoji"].epsilon
    4.0
    """
    try:
        return parse_manifest(_read(source))
    except ManifestError as error:
        raise ManifestError(printable(f"{source}: {error}")) from None


def _read(source: ManifestSource) -> str:
    try:
        if isinstance(source, str | os.PathLike):
            with open(source, "rb") as file:
                data = file.read(limits.MAX_MANIFEST_BYTES + 1)
        else:
            data = source.read_bytes()
    except (OSError, ValueError) as error:
        raise ManifestError(
            f"cannot be read: {getattr(error, 'strerror', None) or error}"
        ) from None
    if len(data) > limits.MAX_MANIFEST_BYTES:
        raise ManifestError(f"is larger than the limit of {limits.MAX_MANIFEST_BYTES:,} bytes")
    try:
        return decode_file(data)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise ManifestError(
            f"line {line} is not UTF-8; retype its accented letters, and save the file as UTF-8"
        ) from None


def parse_manifest(text: str) -> Manifest:
    try:
        top = Section(tomllib.loads(text.replace("\r\n", "\n").replace("\r", "\n")))
    except (ValueError, RecursionError) as error:
        raise ManifestError(f"is not valid TOML: {error}") from None
    top.allow_only(("version", "app", "budget", "consent", "metrics", "relay", "shuffler"))
    if type(top.get("version")) is not int or top.get("version") != 1:
        raise top.wrong("version", "1")
    app = top.text("app")
    if not NAME.fullmatch(app):
        raise top.wrong("app", NAME_RULE)
    budget = top.section("budget")
    budget.allow_only(("epsilon_per_day", "epsilon_per_year"))
    consent = top.section("consent")
    consent.allow_only(("ask_again",))
    tables = top.section("metrics").table
    if not tables:
        raise ManifestError("declares no metrics; add a table such as [metrics.dark_mode]")
    metrics = {name: _metric(app, name, table) for name, table in tables.items()}
    manifest = Manifest(
        app=app,
        metrics=metrics,
        epsilon_per_day=budget.optional_number("epsilon_per_day", limits.MIN_EPSILON, 10**9),
        epsilon_per_year=budget.optional_number("epsilon_per_year", limits.MIN_EPSILON, 10**9),
        ask_again=consent.flag("ask_again", True),
        relay=parse_relay(top.section("relay"), metrics.values()) if "relay" in top else None,
        shuffler=_shuffler(top, list(metrics.values())) if "shuffler" in top else None,
    )
    _check_budget(manifest, "day", manifest.epsilon_per_day, lambda it: it.epsilon_per_day)
    if not manifest.shuffler:
        _check_budget(manifest, "year", manifest.epsilon_per_year, cost.epsilon_per_year)
    return manifest


def load_checked_manifest(source: ManifestSource) -> Manifest:
    """`load_manifest`, and the checks of a shuffler that are too slow for an app's start."""
    from deniable_shared.shuffling import accounting

    manifest = load_manifest(source)
    if manifest.shuffler:
        try:
            accounting.check(manifest.shuffler, manifest.epsilon_per_year)
        except ManifestError as error:
            raise ManifestError(printable(f"{source}: {error}")) from None
    return manifest


def _shuffler(top: Section, metrics: list[Metric]) -> "Shuffler":
    from deniable_shared.shuffling.protocol import parse_shuffler  # few apps need it at their start

    if "relay" in top:
        raise ManifestError("a shuffler also hides addresses, as a relay does; remove [relay]")
    return parse_shuffler(top.section("shuffler"), metrics)


def _metric(app: str, name: str, table: Any) -> Metric:
    try:
        if not NAME.fullmatch(name):
            raise ManifestError(f"its name must be {NAME_RULE}")
        if not isinstance(table, dict):
            raise ManifestError(f"must be a table, written [metrics.{name}]")
        return parse_metric(app, name, table)
    except ManifestError as error:
        raise ManifestError(f"metric {quote(name)}: {error}") from None


def _check_budget(
    manifest: Manifest, span: str, cap: Fraction | None, price: Callable[[Metric], Fraction]
) -> None:
    total = sum(map(price, manifest.metrics.values()), Fraction(0))
    if cap is not None and total > cap:
        dearest = max(manifest.metrics.values(), key=price)
        fix = "a smaller epsilon"
        if span == "year":
            renews = dearest.period in (None, "run")
            fix = f"a longer period or {'an epsilon_per_year' if renews else fix}"
        raise ManifestError(
            f"budget exceeded: the metrics can spend {rounded_up(total, 12)} a {span} but "
            f"epsilon_per_{span} is {rounded_up(cap, 12)}; metric {quote(dearest.name)} costs "
            f"most, {rounded_up(price(dearest), 12)}, so give it {fix}"
        )
