"""Options and arguments that several commands share."""

import os
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeVar

import click

from deniable_aggregator.cli._amount import Amount
from deniable_aggregator.credentials.tokens import read_token
from deniable_aggregator.files.candidates import read_candidates
from deniable_aggregator.library.remote import DEFAULT_URL, Aggregator, is_local
from deniable_aggregator.model.breakdown import Candidate
from deniable_shared.errors import InputError
from deniable_shared.manifest import load_manifest
from deniable_shared.metric import Metric
from deniable_shared.text import quote, suggest

Command = TypeVar("Command", bound=Callable[..., None])

FILE = click.Path(path_type=Path, allow_dash=True)
STYLES = click.Choice(["table", "json", "csv"])
ESTIMATE_STYLES = click.Choice([*STYLES.choices, "geojson"])

output_format = click.option("--format", "style", type=STYLES, default="table", show_default=True)
url = click.option(
    "--url", envvar="DENIABLE_URL", default=DEFAULT_URL, show_default=True, help="The aggregator."
)
token_folder = click.option(
    "--store",
    envvar="DENIABLE_STORE",
    metavar="FOLDER",
    help="Where a local aggregator keeps its token, if not in the default folder.",
)


def none_if_empty(context: click.Context, option: click.Parameter, values: Any) -> Any:
    return values or None


def _parse_where(
    context: click.Context, option: click.Parameter, values: tuple[str, ...]
) -> dict[str, list[str]] | None:
    where: dict[str, list[str]] = {}
    for value in values:
        field, equals, wanted = value.partition("=")
        if not equals:
            raise click.BadParameter(f"write FIELD=VALUE, not {quote(value)}")
        where.setdefault(field, []).append(wanted)
    return where or None


def _together(*options: Callable[[Any], Any]) -> Callable[[Command], Command]:
    return lambda command: reduce(lambda done, option: option(done), reversed(options), command)


# Which aggregator, and which of a metric's reports.
reports = _together(
    url,
    token_folder,
    click.option("--from", "start", metavar="DAY", help="The first UTC day. Default: all kept."),
    click.option("--to", "end", metavar="DAY", help="The last UTC day."),
    click.option(
        "--segment", "segments", multiple=True, callback=none_if_empty, help="Only this segment."
    ),
    click.option(
        "--fingerprint", help="One definition, or `current`. Default: all that can be merged."
    ),
)
population_columns = _together(
    click.option(
        "--column",
        "columns",
        multiple=True,
        metavar="NAME",
        help="The population's column of values. Repeat it for each part of a value.",
    ),
    click.option(
        "--count-column", metavar="NAME", help="Its counts, or none if each row is one person."
    ),
    click.option(
        "--separator",
        metavar="TEXT",
        help="What joins the parts of a value in one cell, such as a set's items.",
    ),
)
candidates_column = click.option(
    "--candidates-column",
    multiple=True,
    metavar="NAME",
    help="Their column, one for each level of a path, or none to keep each line whole.",
)
by_and_where = _together(
    click.option(
        "--by",
        multiple=True,
        metavar="FIELD",
        callback=none_if_empty,
        help="Sum a table by this field.",
    ),
    click.option(
        "--where",
        multiple=True,
        metavar="FIELD=VALUE",
        callback=_parse_where,
        help="Keep only these cells of a table, or this branch of a hierarchy or a location.",
    ),
)
quantiles = click.option(
    "--quantile",
    "quantiles",
    multiple=True,
    type=Amount(0.0001, 0.9999),
    metavar="LEVEL",
    callback=none_if_empty,
    help="Also this quantile of a histogram, such as 0.8.",
)
level = click.option("--level", help="A hierarchy's level, or the length of a location's cells.")
given = click.option(
    "--given",
    multiple=True,
    metavar="FIELD=VALUE",
    callback=_parse_where,
    help="As --where, but shares are of the cells kept. A category's field is `value`.",
)


def connect(
    address: str, store: str | None, token_variable: str = "DENIABLE_READ_TOKEN"
) -> Aggregator:
    """With a token from the environment, or else a local aggregator's own, which stays local."""
    token = os.environ.get("DENIABLE_TOKEN") or os.environ.get(token_variable)
    if not token and store and is_local(address):
        token = read_token(Path(store))
    return Aggregator(address, token)


def read_listed(
    path: Path | None, columns: Sequence[str], levels: Sequence[str] = ()
) -> tuple[Candidate, ...] | None:
    """What --candidates and --candidates-column name."""
    if columns and not path:
        raise InputError("--candidates-column needs --candidates")
    return read_candidates(path, columns, levels=levels) if path else None


def find_metric(manifest: Path, name: str) -> Metric:
    metrics = load_manifest(manifest).metrics
    if name not in metrics:
        raise InputError(f"{manifest}: no metric {quote(name)}; {suggest(name, list(metrics))}")
    return metrics[name]
