"""What replacing one manifest by another will split, lose or cost, in sentences."""

from collections.abc import Iterator, Mapping

from deniable_aggregator.engine import revisions
from deniable_aggregator.statistics.crowd import Outlook
from deniable_aggregator.types import plannable, type_of
from deniable_aggregator.types.jobs import Plannable
from deniable_aggregator.types.wording import some
from deniable_shared import plain
from deniable_shared.metric import Metric
from deniable_shared.rounding import rounded_up

# Errors are compared at this many devices, and a smaller change than this factor is not named.
_DEVICES, _NOTICEABLE = 100_000, 1.05
# These keys change what a report stands for, but are not in the fingerprint.
_UNMARKED = ("reports_per_day", "epsilon_per_year", "sample", "idle", "unit")


def consequences(before: Mapping[str, Metric], after: Mapping[str, Metric]) -> dict[str, list[str]]:
    """For each metric that changes, by name."""
    found = {}
    for name, metric in after.items():
        if name in before:
            found[name] = [*_for_answers(before[name], metric), *_for_users(before[name], metric)]
        elif not metric.retired:
            found[name] = [f"Costs: it is new, and a user spends {_price(metric)}."]
    for name in (name for name in before if name not in after):
        found[name] = [
            "Loses: it is no longer declared, so upgraded devices stop sending it. Its reports can "
            "be queried until they expire."
        ]
        heirs = (new for new in after if new not in before)
        if heir := next((it for it in heirs if after[it].type == before[name].type), None):
            found[name].append(
                f"If {heir} is its new name, keep the old one: reports never merge across names, "
                "and a new name gives each device new limits."
            )
    return {name: sentences for name, sentences in found.items() if sentences}


def _for_answers(old: Metric, new: Metric) -> Iterator[str]:
    if old.fingerprint != new.fingerprint:
        yield f"Splits: its fingerprint changes from {old.fingerprint} to {new.fingerprint}."
        yield from revisions.changes(old, new)
        if reason := revisions.why_apart(new, old):
            yield f"Loses: the earlier definition cannot be merged with this one, because {reason}."
        else:
            yield "Queries and the dashboard merge the two."
            yield from _renaming(old, new)
            yield from _accuracy(old, new)
    if keys := [key for key in _UNMARKED if old.definition.get(key) != new.definition.get(key)]:
        yield (
            f"Mixes: {some(keys)} changed, which answers do not mark. Reports from before and "
            "after are added up, so a trend may move for that reason alone."
        )
    if gone := [segment for segment in old.segments if segment not in new.segments]:
        yield f"Loses: upgraded devices no longer report in {some(gone)}. Its reports are kept."
    if new.retired and not old.retired:
        yield "Loses: it is retired, so uploads are refused, also from devices that do not upgrade."


def _renaming(old: Metric, new: Metric) -> Iterator[str]:
    if "renamed" in new.domain.keys:
        before, now = (set(type_of(each).labels(None)) for each in (old, new))
        kept = {new.domain.renamed.get(str(value), value) for value in before}
        if kept - now and now - kept:
            yield 'If a value only has a new name, say so with renamed = { "old" = "new" }.'


def _accuracy(old: Metric, new: Metric) -> Iterator[str]:
    if not all(isinstance(type_of(each), Plannable) for each in (old, new)):
        return
    crowd, share, _ = plannable(new).expect(None, None)
    before, now = (
        plannable(it).predicted_stderr(_DEVICES, Outlook(crowd, share)) for it in (old, new)
    )
    if now > _NOTICEABLE * before > 0:
        yield f"Loses: the same number of reports gives {now / before:.2g} times the error."


def _for_users(old: Metric, new: Metric) -> Iterator[str]:
    if new.retired:
        return
    if _price(old) != _price(new):
        yield f"Costs: a user now spends {_price(new)}. Before, it was {_price(old)}."
    if new.mechanism.fixed_answers and old.fingerprint != new.fingerprint:
        yield "Costs: devices draw new fixed answers, which spends the permanent epsilon afresh."
    if labels := [label for label in new.segments if label not in old.segments]:
        yield f"Costs: a device's segment can now be {some(labels)}, which is sent without noise."
    if old.description and new.description != old.description:
        yield (
            "Check: its description changed. If it now asks something else, give it a new name, "
            "or else an earlier yes covers it and its answers are added to the old ones."
        )
    if new.keeps_raw_value and not old.keeps_raw_value:
        yield "Costs: a device now keeps a raw value on its disk until the report is made."


def _price(metric: Metric) -> str:
    if metric.retired:
        return "nothing"
    price = f"up to {plain.price(metric)}"
    if metric.mechanism.permanent_epsilon is not None:
        return f"{price}, and {rounded_up(metric.mechanism.permanent_epsilon)} on one value"
    if metric.lifetime_epsilon is not None:
        return f"{price}, and {rounded_up(metric.lifetime_epsilon)} in all"
    return price
