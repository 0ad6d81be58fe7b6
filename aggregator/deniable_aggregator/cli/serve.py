"""`deniable serve`."""

import datetime
import os
import signal
import socket
import sys
import urllib.parse
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path

import click

from deniable_aggregator.cli import _options, _serving
from deniable_aggregator.credentials import tokens
from deniable_aggregator.engine.catalogue import Declared, read_manifests
from deniable_aggregator.engine.settings import Settings
from deniable_aggregator.runtime import limits
from deniable_aggregator.runtime.logs import log, start_logging
from deniable_aggregator.service.app import Common, make_app
from deniable_aggregator.service.http.server import listen
from deniable_aggregator.service.process import worker
from deniable_aggregator.service.process.supervisor import Supervisor
from deniable_aggregator.storage import is_url, open_store
from deniable_aggregator.storage.grace import MAX_RETENTION_DAYS, forget_if_damaged, recall
from deniable_aggregator.storage.months import MAX_HISTORY_MONTHS
from deniable_aggregator.storage.store import Store, StoreUnavailable
from deniable_shared.errors import InputError
from deniable_shared.text import printable

_DAYS = click.IntRange(0, MAX_RETENTION_DAYS)
# Shorter than this, a token may have been typed and not generated.
_SHORT_TOKEN = 16


@click.command(context_settings={"show_default": True})
@click.argument("manifests", metavar="MANIFEST...", nargs=-1, required=True, type=_options.FILE)
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", default=8470, type=click.IntRange(0, 65535), help="0 picks a free one.")
@click.option(
    "--store",
    envvar="DENIABLE_STORE",
    metavar="FOLDER|URL",
    help="A data folder, or redis://, rediss:// or redis+cluster://. Also DENIABLE_STORE.",
)
@click.option("--workers", default=1, type=click.IntRange(1, 256), help="Above 1 needs Redis.")
@click.option(
    "--retention-days",
    type=_DAYS,
    help=f"How long days are kept. Default: as the store remembers, or {limits.RETENTION_DAYS}.",
)
@click.option(
    "--late-days",
    type=_DAYS,
    help=f"How late reports may be. Default: as the store remembers, or {limits.LATE_DAYS}.",
)
@click.option(
    "--history-months",
    type=click.IntRange(0, MAX_HISTORY_MONTHS),
    help="Keep totals of expired days for this many months before the present one. "
    "Default: as the store remembers, or none.",
)
@click.option(
    "--confirm-date",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DAY",
    help="Today's UTC date, to delete at once the days that expired while no server ran.",
)
@click.option(
    "--allow-volatile-redis",
    is_flag=True,
    help="Serve a Redis that would lose acknowledged uploads in a crash.",
)
@click.option(
    "--rate-limit",
    default=limits.RATE_LIMIT,
    type=click.IntRange(0, 10**12),
    help="Tokenless requests an hour from one address; 0 for no limit.",
)
@_serving.address_cap
@click.option(
    "--query-memory",
    default=limits.MAX_QUERY_BYTES // 10**6,
    type=click.IntRange(1),
    metavar="MB",
    help="Refuse a query that is forecast to need more memory than this.",
)
@_serving.trusted_proxy
@click.option(
    "--gateway-keys",
    type=_options.FILE,
    metavar="FILE",
    help="Take uploads through a relay, with these keys from `deniable relay-key`.",
)
@click.option(
    "--trusted-relay",
    "relays",
    multiple=True,
    metavar="ADDRESS",
    help="An address or network of a relay, which the limits spare. May be repeated.",
)
def command(
    manifests: tuple[Path, ...],
    host: str,
    port: int,
    store: str | None,
    workers: int,
    retention_days: int | None,
    late_days: int | None,
    history_months: int | None,
    confirm_date: datetime.datetime | None,
    allow_volatile_redis: bool,
    rate_limit: int,
    address_cap: int,
    query_memory: int,
    proxies: tuple[str, ...],
    gateway_keys: Path | None,
    relays: tuple[str, ...],
) -> None:
    """Collect reports and answer queries.

    DENIABLE_TOKEN may do everything. If it is unset, a token is made in the data folder; with
    Redis it must be set. DENIABLE_READ_TOKEN, DENIABLE_UPLOAD_TOKEN and DENIABLE_PUBLISH_TOKEN each
    may do one thing. SIGHUP reloads the manifests and the gateway's keys; SIGTERM finishes what
    has begun, then stops.

    \b
    Examples:
      deniable serve telemetry.toml
      deniable serve *.toml --store redis://localhost --workers 4 --trusted-proxy 127.0.0.1
    """
    location = store or str(tokens.default_folder())
    given = tokens.from_environment()
    _check_setup(location, workers, given)
    settings = Settings(
        token=given.get(tokens.ADMIN, ""),
        read_token=given.get(tokens.READ),
        upload_token=given.get(tokens.UPLOAD),
        publish_token=given.get(tokens.PUBLISH),
        # So that flags which disagree are refused before a store is made. `_with_days` sets both.
        late_days=limits.LATE_DAYS if late_days is None else late_days,
        retention_days=MAX_RETENTION_DAYS if retention_days is None else retention_days,
        confirmed_dates=[confirm_date.date()] if confirm_date else [],
        rate_limit=rate_limit,
        address_cap=address_cap,
        query_bytes=query_memory * 10**6,
        trusted_proxies=_serving.networks("--trusted-proxy", proxies),
        trusted_relays=_serving.networks("--trusted-relay", relays),
    )
    if gateway_keys:
        from deniable_aggregator.credentials.gateway_keys import (
            GatewayKeys,  # it needs the extra `relay`
        )

        settings = replace(settings, gateway_keys=GatewayKeys(gateway_keys))
    elif relays:
        raise InputError("--trusted-relay needs --gateway-keys; see `deniable relay-key`")
    common = Common.of(manifests, settings, workers)

    def announce() -> None:
        _announce(host, sockets, None if tokens.ADMIN in given else Path(location), settings.token)
        days = (settings.retention_days, settings.late_days)
        log.info("reports are kept for %d days, and may be %d days late", *days)
        if settings.history_months:
            log.info("monthly totals are kept for %d months", settings.history_months)

    def work(number: int, ready: Callable[[], object], lifeline: int) -> None:
        common.meter.become(number)
        with closing(open_store(location)) as own:
            worker.run(make_app(manifests, own, settings, common), sockets, ready, lifeline)

    def reload() -> None:
        if settings.gateway_keys:
            with suppress(InputError):  # each worker says why
                settings.gateway_keys.reload()
        common.declared = read_manifests(manifests)

    try:
        with ExitStack() as stack:
            sockets = [stack.enter_context(each) for each in listen(host, port)]
            if sys.platform != "win32":
                # Until there is a handler, a reload would be fatal.
                signal.signal(signal.SIGHUP, signal.SIG_IGN)
            start_logging()
            with closing(open_store(location, durable=not allow_volatile_redis)) as opened:
                settings = _with_days(settings, opened, retention_days, late_days, history_months)
                if not settings.token:
                    settings = replace(settings, token=tokens.ensure_token(Path(location)))
                for warning in opened.warnings():
                    log.warning("%s", warning)
                if confirm_date and confirm_date.date() != settings.today():
                    log.warning("--confirm-date is ignored: the clock says %s", settings.today())
                for name in (name for name in given if len(given[name]) < _SHORT_TOKEN):
                    log.warning("%s is short enough to guess; try `openssl rand -hex 32`", name)
                _warn_of_long_cohorts(common.declared, settings)
                if settings.gateway_keys:
                    settings.gateway_keys.warn_if_exposed()
                if workers == 1:
                    worker.run(make_app(manifests, opened, settings, common), sockets, announce)
            if workers > 1 and not Supervisor(workers, work, sockets).run(announce, reload):
                raise click.ClickException("the workers could not start")
    except StoreUnavailable as error:
        raise click.ClickException(f"the store is unavailable: {error}") from None


def _check_setup(location: str, workers: int, given: dict[str, str]) -> None:
    if not is_url(location):
        if workers > 1:
            raise InputError("--workers above 1 needs Redis: one process serves a data folder")
    elif tokens.ADMIN not in given:
        raise InputError(f"set {tokens.ADMIN}: with Redis there is no data folder to keep one in")
    if workers > 1 and not hasattr(os, "fork"):
        raise InputError("--workers above 1 does not work on Windows; run several servers")


def _with_days(
    settings: Settings, store: Store, retention: int | None, late: int | None, months: int | None
) -> Settings:
    """A flag that is not given keeps what the store remembers."""
    if retention is not None:
        forget_if_damaged(store)
    assumed = limits.RETENTION_DAYS if retention is None else retention
    remembered = recall(store, settings.policy()._replace(retention_days=assumed)).settled
    if retention is None:
        retention = remembered.retention_days
        if retention == MAX_RETENTION_DAYS:
            log.warning("this store keeps every day until it is given --retention-days")
    if late is None:
        late = min(remembered.late_days, retention)
    if months is None:
        months = remembered.history_months
    return replace(settings, retention_days=retention, late_days=late, history_months=months)


def _warn_of_long_cohorts(declared: Declared, settings: Settings) -> None:
    """Said now, since the reports that a late age needs are gone by the time that it is missed."""
    for metric, _ in declared:
        if metric.type == "cohort" and not metric.retired:
            periods, is_monthly = metric.definition["periods"], metric.period == "month"
            days = periods * (31 if is_monthly else 7)
            if days > settings.retention_days and periods > is_monthly * settings.history_months:
                fix = (
                    f"--history-months {periods}" if is_monthly else f"--retention-days {days + 7}"
                )
                log.warning(
                    "%s/%s follows devices for longer than reports are kept, so its later ages "
                    "will never be known; give %s",
                    *(metric.app, metric.name, fix),
                )


def _announce(host: str, sockets: Sequence[socket.socket], folder: Path | None, token: str) -> None:
    """`folder` is where the token is kept, unless it came from the environment."""
    address, port = sockets[0].getsockname()[:2]
    host = host or address
    reachable = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    listening, link = (
        f"http://{f'[{name}]' if ':' in name else name}:{port}" for name in (host, reachable)
    )
    # Anything but a terminal may be a log, and a token in the environment is known already.
    if folder is None:
        dashboard = f"{link}/ (sign in with {tokens.ADMIN} or {tokens.READ})"
    elif sys.stderr.isatty():
        dashboard = f"{link}/#token={urllib.parse.quote(token, safe='')}"
    else:
        file = printable(str(tokens.token_file(folder)))
        dashboard = f"{link}/#token=TOKEN, where TOKEN is in {file}"
    click.echo(f"Listening on {listening}\nDashboard: {dashboard}", err=True)
