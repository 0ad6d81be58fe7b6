"""`deniable plan`."""

from pathlib import Path
from typing import Any

import click

from deniable_aggregator.cli import _options, _output
from deniable_aggregator.cli._amount import Amount
from deniable_aggregator.files.candidates import manifest_candidates
from deniable_aggregator.files.populations import read_population
from deniable_aggregator.lab.plan.drafts import draft_metric
from deniable_aggregator.lab.plan.options import MAX_DEVICES
from deniable_aggregator.lab.plan.planning import Goal, plan
from deniable_aggregator.lab.plan.wording import explain
from deniable_aggregator.model.planning import Draft
from deniable_aggregator.runtime import limits
from deniable_aggregator.statistics.crowd import TYPICAL_LENGTH, Outlook
from deniable_aggregator.types import DRAFTED, plannable
from deniable_shared.errors import InputError
from deniable_shared.limits import MAX_EPSILON, MIN_EPSILON
from deniable_shared.manifest import load_manifest
from deniable_shared.metric import Metric
from deniable_shared.text import suggest


@click.command()
@click.argument("manifest", type=_options.FILE, required=False)
@click.argument("metric_name", metavar="[METRIC]", required=False)
@click.option("--devices", type=Amount(1, MAX_DEVICES, whole=True), help="How many report.")
@click.option("--epsilon", type=Amount(float(MIN_EPSILON), MAX_EPSILON), help="Of one report.")
@click.option(
    "--error",
    type=Amount(1e-12, 1e100),
    help="Half a 95% interval: of a share, as 0.01 or 1%, or of a mean, in its own unit.",
)
@click.option("--rarest", type=Amount(1e-12, 0.5), help="In place of --error: a share to see.")
@click.option(
    "--difference",
    type=Amount(1e-12, 1e100),
    help="In place of --error: one to find between two arms. --devices is then for each arm.",
)
@click.option(
    "--type", "kind", type=click.Choice(tuple(DRAFTED)), help="For a metric not yet declared."
)
@click.option("--values", help="A category's values: how many, or a,b,c. For strings, how many.")
@click.option("--min", type=float, help="Of a number or a histogram.")
@click.option("--max", type=float)
@click.option("--bins", type=int, help="Of a histogram.  [default: 10]")
@click.option("--field", multiple=True, help="Of a table, as os=3 or os=a,b,c.")
@click.option("--size", type=int, help="How many numbers a vector has.")
@click.option("--norm", type=float, help="The length of the longest vector.  [default: 1]")
@click.option("--max-items", type=int, help="Of a set: of the --values, or else of any strings.")
@click.option("--levels", help="Of a hierarchy: how many, or a,b,c.")
@click.option("--precision", type=int, help="Of a location: the length of its geohash.")
@click.option("--discover", is_flag=True, help="Find strings without a list of candidates.")
@click.option("--max-bytes", type=int, help="The longest string to discover.")
@click.option(
    "--length", type=click.IntRange(1), default=TYPICAL_LENGTH, help="Of a typical one, in bytes."
)
@click.option("--mechanism", help="Use this one, even if another is better.")
@click.option("--share", type=Amount(0, 1), help="Give the error at this share, not the average.")
@click.option("--population", type=_options.FILE, help="A value,count table like the real data.")
@_options.population_columns
@click.option(
    "--days",
    type=click.IntRange(1, limits.MAX_DAYS),
    default=1,
    help="On which each device reports.",
)
@click.option(
    "--events",
    type=Amount(1, 1e9),
    help="The mean events, or runs, of a device's active day. Shows the daily limit's bias.",
)
@click.option("--delta", type=Amount(1e-15, 0.1), default=1e-6, help="For shuffling's epsilon.")
@_options.output_format
def command(
    manifest: Path | None,
    metric_name: str | None,
    devices: int | None,
    epsilon: float | None,
    error: float | None,
    rarest: float | None,
    difference: float | None,
    mechanism: str | None,
    share: float | None,
    population: Path | None,
    columns: tuple[str, ...],
    count_column: str | None,
    separator: str | None,
    length: int,
    days: int,
    events: float | None,
    delta: float,
    style: str,
    kind: str | None,
    **shape: Any,
) -> None:
    """Give two of --devices, --epsilon and --error, and learn the third.

    Compares the mechanisms, recommends sketch sizes and prints a manifest entry. Describe the
    metric with --type, or name one in a manifest, whose epsilon is then the default.

    \b
    deniable plan --type boolean --devices 10000 --epsilon 1
    deniable plan --type category --values 20 --epsilon 2 --error 1%
    deniable plan --type number --min 0 --max 600 --devices 50k --error 5
    deniable plan --type string --discover --epsilon 4 --rarest 0.1%
    deniable plan --type boolean --epsilon 2 --share 20% --difference 2%
    deniable plan telemetry.toml emoji --devices 250k --format json
    """
    aims = {"--error": error, "--rarest": rarest, "--difference": difference}
    aim, *others = [name for name, it in aims.items() if it is not None] or ["--error"]
    if others:
        raise InputError(f"give {aim} or {others[0]}, not both")
    error = aims[aim]
    given = sum(each is not None for each in (devices, epsilon, error))
    if given != 2 and not (manifest and given == 1 and epsilon is None):
        raise InputError("give two of --devices, --epsilon and --error, to learn the third")
    if not population and (columns or count_column is not None or separator is not None):
        raise InputError("--column, --count-column and --separator need --population")
    draft = Draft(**shape)
    metric = (
        _declared(manifest, metric_name, kind, draft) if manifest else draft_metric(kind, draft)
    )
    typed = plannable(metric)
    strings = _strings(draft.values, manifest, metric) if typed.candidates else None
    people = (
        read_population(population, metric, columns, count_column, separator)
        if population
        else None
    )
    crowd, typical, assumed = typed.expect(people, strings)
    if typed.of == "mean" and (share is not None or rarest):
        raise InputError(f"--share and --rarest do not apply to a {metric.type}")
    if typed.of == "share" and error is not None and error >= 1:
        raise InputError(f"{aim} is a share, so it must be below 1; did you mean {error:g}%?")
    if difference and typed.predicted_spread(Outlook(crowd, typical)) is None:
        raise InputError(f"--difference does not apply to a {metric.type}")
    shuffler = load_manifest(manifest).shuffler if manifest else None
    share = typical if share is None else share
    outlook = Outlook(crowd, share, length, days, events, shuffler.epsilon if shuffler else None)
    goal = Goal(
        devices, epsilon, error, mechanism, delta, rarest is not None, arms=bool(difference)
    )
    document = plan(metric, goal, outlook, declared=manifest is not None)
    if style == "json":
        _output.print_json({**document, "assumed": assumed})
    elif style == "csv":
        _output.write_csv(map(_flat, document["mechanisms"]))
    else:
        print("\n".join(explain(document, typed, outlook, assumed)))


def _declared(manifest: Path, name: str | None, kind: str | None, draft: Draft) -> Metric:
    if name is None:
        metrics = load_manifest(manifest).metrics
        if len(metrics) > 1:
            raise InputError(f"name the metric to plan; {suggest('', list(metrics))}")
        name = next(iter(metrics))
    metric = _options.find_metric(manifest, name)
    if kind or set(draft.given()) - ({"values"} if plannable(metric).candidates else set()):
        raise InputError(
            "describe the metric with a manifest or with --type and its options, not both"
        )
    return metric


def _strings(values: str | None, manifest: Path | None, metric: Metric) -> int | None:
    """How many strings will be asked about, if that is known."""
    if values is not None:
        try:
            count: int = Amount(1, limits.MAX_CANDIDATES, whole=True).convert(values, None, None)
        except click.BadParameter as error:
            raise InputError(f"for a string, --values is how many: {error.message}") from None
        return count
    listed = manifest_candidates(manifest, metric) if manifest else None
    return len(listed) if listed else None


def _flat(option: dict[str, Any]) -> dict[str, Any]:
    sizes = " ".join(f"{key}={value}" for key, value in option["parameters"].items())
    return {**option, "parameters": sizes}
