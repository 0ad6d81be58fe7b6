"""Given two of devices, epsilon and error, find the third for each mechanism, and choose."""

from dataclasses import dataclass
from typing import Any

from deniable_aggregator.lab import amplification
from deniable_aggregator.lab.plan.entry import manifest_entry
from deniable_aggregator.lab.plan.forecast import (
    daily_reports,
    detectable,
    difference,
    forecast,
    limited_to,
    margin,
    stderr,
)
from deniable_aggregator.lab.plan.notes import (
    category_notes,
    notes_on,
    permanence_notes,
    permanent_epsilon,
)
from deniable_aggregator.lab.plan.options import MAX_DEVICES, NEAR, Family, Option
from deniable_aggregator.lab.plan.shuffling import with_and_without
from deniable_aggregator.lab.plan.sizing import store_size
from deniable_aggregator.lab.plan.usage import usage
from deniable_aggregator.statistics.crowd import Outlook
from deniable_shared import limits
from deniable_shared.catalog import default_mechanism, mechanism_class, mechanisms_for
from deniable_shared.cost import epsilon_per_year
from deniable_shared.errors import InputError
from deniable_shared.metric import Metric
from deniable_shared.text import quote, suggest

# Parameters that fix the amount of noise, and so must go if epsilon is to change.
_NOISE_KEYS = ("epsilon", "permanent_epsilon", "f", "p", "q", "gamma")


@dataclass(frozen=True)
class Goal:
    """One of the first three is unknown. With no `epsilon` either, the metric's own is used."""

    devices: int | None = None
    epsilon: float | None = None
    error: float | None = None  # half the width of a 95% interval
    mechanism: str | None = None  # the one to use, even if another is better
    delta: float = 1e-6
    rarest: bool = False  # `error` is instead the rarest share that must be seen
    arms: bool = False  # or the difference to find between two arms, each of `devices`

    @property
    def unknown(self) -> str:
        return "error" if self.error is None else "devices" if self.devices is None else "epsilon"

    @property
    def sets_epsilon(self) -> bool:
        return self.epsilon is not None or self.unknown == "epsilon"


def plan(metric: Metric, goal: Goal, outlook: Outlook, *, declared: bool) -> dict[str, Any]:
    """If `metric` is `declared` in a manifest, the plan is about it as it stands, beside others."""
    names = mechanisms_for(metric.domain)
    if goal.mechanism is not None and goal.mechanism not in names:
        cause = f"{quote(goal.mechanism)} does not fit this metric"
        raise InputError(f"mechanism {cause}; {suggest(goal.mechanism, names)}")
    if outlook.shuffler and goal.unknown == "epsilon":
        raise InputError(
            "with a shuffler, a higher epsilon needs more dummies and is not always better; "
            "leave out --error, and the plan suggests one"
        )
    epsilon = metric.epsilon if goal.epsilon is None else goal.epsilon
    measure = difference if goal.arms else detectable if goal.rarest else margin
    solved = {
        name: _solve(Family(_alternative(metric, name, goal), outlook, measure), goal, epsilon)
        for name in names
    }
    options = {name: option for name, option in solved.items() if option}
    own = (
        _solve(Family(_own_table(metric, goal), outlook, measure), goal, goal.epsilon)
        if declared
        else None
    )
    if not options or (goal.mechanism and goal.mechanism not in options):
        raise _unreachable(goal)

    def cost(option: Option) -> float:
        """Grows like the error does."""
        if goal.unknown == "error":
            return stderr(*option, outlook)
        return option.devices**0.5 if goal.unknown == "devices" else option.metric.epsilon

    ranked = sorted(options.values(), key=cost)
    # Fresh noise is no stand-in for a permanent epsilon, however much more accurate it is.
    lasting = [
        option
        for option in ranked
        if permanent_epsilon(metric) and permanent_epsilon(option.metric)
    ]
    fitting = lasting or ranked
    good = [option for option in fitting if cost(option) <= NEAR * cost(fitting[0])]
    best = next(filter(_is_default, good), good[0])
    if goal.mechanism:
        best = options[goal.mechanism]
    elif own and (cost(own) <= NEAR * cost(best) or (permanent_epsilon(metric) and not lasting)):
        best = own
    if own:
        others = (option for option in ranked if option is best or not _same(option, own))
        ranked = sorted([own, *others], key=cost)
    subject = own if own and not goal.mechanism else best
    notes = notes_on(subject, outlook, missed=declared and not own)
    if subject is not best:
        notes.append(
            "These figures are for the metric as declared. The starred way does better, and is the "
            "entry below; its reports would be counted apart, under a new fingerprint."
        )
    return {
        "metric": metric.name,
        "type": metric.type,
        "represents": metric.represents,
        "solved_for": goal.unknown,
        "arms": 2 if goal.arms else 1,
        **_describe(subject, outlook),
        "epsilon_per_year": float(epsilon_per_year(subject.metric)),
        "mechanisms": [
            {**_describe(option, outlook), "declared": option is own, "chosen": option is best}
            for option in ranked
        ],
        "unavailable": [name for name in names if name not in options],
        "store": store_size(*subject),
        "shuffled": _shuffled(subject, outlook, goal.delta),
        "shuffler": with_and_without(*subject, outlook),
        "usage": usage(subject.metric, outlook.events)._asdict() if outlook.events else None,
        "limited_to": limited_to(subject.metric, outlook),
        "notes": notes + category_notes(best, outlook) + permanence_notes(metric, best.metric),
        "manifest_entry": manifest_entry(metric.name, _entry_table(best.metric)),
    }


def _solve(family: Family, goal: Goal, epsilon: float | None) -> Option | None:
    if goal.error is None:
        assert goal.devices is not None
        return family.at(goal.devices, epsilon)
    if goal.devices is None:
        return family.fewest_devices(goal.error, epsilon)
    return family.least_epsilon(goal.error, goal.devices)


def _alternative(metric: Metric, name: str, goal: Goal) -> dict[str, Any]:
    """At the metric's own epsilon, fixed answers keep its permanent epsilon too."""
    dropped = ("parameters", "permanent_epsilon")
    table = {key: value for key, value in metric.definition.items() if key not in dropped}
    permanent = permanent_epsilon(metric)
    if permanent and mechanism_class(name).fixed_answers and not goal.sets_epsilon:
        table["permanent_epsilon"] = min(
            max(permanent, metric.epsilon), limits.MAX_PERMANENT_EPSILON
        )
    return {**table, "mechanism": name}


def _own_table(metric: Metric, goal: Goal) -> dict[str, Any]:
    parameters = dict(metric.definition.get("parameters", {}))
    table = {**metric.definition, "mechanism": metric.mechanism.name, "parameters": parameters}
    if goal.sets_epsilon:
        for key in _NOISE_KEYS:
            table.pop(key, None)
            parameters.pop(key, None)
        if "mechanism" not in metric.definition:
            del table["mechanism"]  # the default goes with epsilon
    return table


def _same(one: Option, other: Option) -> bool:
    return one.metric.fingerprint == other.metric.fingerprint


def _is_default(option: Option) -> bool:
    mechanism = option.metric.mechanism
    return mechanism.name == default_mechanism(option.metric.domain, mechanism.epsilon)


def _entry_table(metric: Metric) -> dict[str, Any]:
    table = dict(metric.definition)
    last = {
        key: table.pop(key, None)
        for key in ("epsilon", "permanent_epsilon", "mechanism", "parameters")
    }
    return table | {key: value for key, value in last.items() if value}


def _describe(option: Option, outlook: Outlook) -> dict[str, Any]:
    mechanism = option.metric.mechanism
    sizes = mechanism_class(mechanism.name).parameters
    return {
        "mechanism": mechanism.name,
        "parameters": {key: getattr(mechanism, key) for key in sizes if key not in _NOISE_KEYS},
        "devices": option.devices,
        "epsilon": option.metric.epsilon,
        "permanent_epsilon": permanent_epsilon(option.metric),
        **forecast(*option, outlook),
    }


def _shuffled(option: Option, outlook: Outlook, delta: float) -> dict[str, Any]:
    epsilon, assumptions = option.metric.epsilon, amplification.FIXED_ANSWERS
    if not option.metric.mechanism.fixed_answers:
        reporting = min(option.devices, daily_reports(*option, outlook))
        epsilon = amplification.shuffled_epsilon(reporting, epsilon, delta)
        assumptions = amplification.ASSUMPTIONS
    return {"epsilon": epsilon, "delta": delta, "assumptions": assumptions}


def _unreachable(goal: Goal) -> InputError:
    who = f"{goal.mechanism} cannot" if goal.mechanism else "no mechanism can"
    if goal.error is None:
        return InputError(f"{who} collect this metric with these settings")
    if goal.devices is None:
        limit = f"even with {MAX_DEVICES:.0e} devices"
    else:
        limit = f"with {goal.devices:,} devices, at any epsilon up to {limits.MAX_EPSILON}"
    aim = "find a difference" if goal.arms else "see a share" if goal.rarest else "reach an error"
    return InputError(f"{who} {aim} of {goal.error:g} {limit}")
