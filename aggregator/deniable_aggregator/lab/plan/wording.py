"""A plan in plain words."""

import textwrap
from collections.abc import Iterator
from typing import Any

from deniable_aggregator.lab.amplification import FIXED_ANSWERS
from deniable_aggregator.lab.plan.usage import TOLERABLE
from deniable_aggregator.mechanisms import ESTIMATORS
from deniable_aggregator.runtime import limits
from deniable_aggregator.statistics.crowd import Outlook
from deniable_aggregator.types.jobs import Plannable
from deniable_shared.rounding import rounded_up

_WIDTH = 100


def explain(
    plan: dict[str, Any], kind: Plannable[Any], outlook: Outlook, assumed: str
) -> Iterator[str]:
    """The lines to print. `assumed` says what was taken for granted about the data."""
    arms = f" in each of two arms ({2 * plan['devices']:,} in all)" * (plan["arms"] == 2)
    yield (
        f"{plan['metric']} ({plan['type']}), by {plan['mechanism']}: "
        f"{plan['devices']:,} devices{arms} at epsilon {rounded_up(plan['epsilon'])}"
    )
    for label, figure in _findings(plan, kind, outlook):
        yield f"  {label:<44}{figure}"
    if "difference" in plan:
        found = plan["difference"]
        figure = f"{_rounded(100 * found)} points" if kind.of == "share" else _rounded(found)
        yield f"  {'difference between two arms of this size':<44}{figure}, found 4 times in 5"
    year = rounded_up(plan["epsilon_per_year"])
    yield f"  {'most that a device spends in a year':<44}epsilon {year}"
    label, store = f"room in Redis for {limits.RETENTION_DAYS} days, at most", plan["store"]
    daily = _size(store["counter_bytes_per_day"])
    yield f"  {label:<44}{_size(store['total_bytes'])}, with {daily} of counters a day"
    sent = f"{_rounded(plan['usage']['reports'])} reports" if plan["usage"] else "one report"
    days = f" on each of {outlook.days:,} days" * (outlook.days > 1)
    basis = f"{sent} from each device{days}"
    if most := plan["limited_to"]:
        span = f"{outlook.days:,} days" if outlook.days > 1 else "a day"
        sent = f"{most:,} reports" if most > 1 else "one report"
        basis = f"{sent} from each device in {span}, which is all that its budget allows"
    yield from textwrap.wrap(f"Errors are half a 95% interval, for {basis}. {assumed}", _WIDTH)
    if plan["usage"]:
        yield from textwrap.wrap(_limit(plan), _WIDTH)
    for note in plan["notes"]:
        yield from textwrap.wrap(f"Note: {note}", _WIDTH)
    yield ""
    yield from _comparison(plan)
    if plan["unavailable"]:
        yield f"Not possible here: {', '.join(plan['unavailable'])}."
    yield ""
    if plan["shuffler"]:
        yield from (*_shuffler(plan), "")
    if not outlook.shuffler:
        yield from (*textwrap.wrap(_shuffling(plan), _WIDTH), "")
    yield "# For the manifest:"
    yield plan["manifest_entry"].rstrip("\n")


def _limit(plan: dict[str, Any]) -> str:
    found, what = plan["usage"], "runs" if plan["represents"] == "runs" else "events"
    text = (
        f"With {_rounded(found['events'])} {what} on an active day, the daily limit leaves out "
        f"{found['left_out']:.1%} of those that could be sent, or {found['left_out_uneven']:.1%} "
        f"if a fifth of the devices do most. A share of {what} can be off by that many points, "
        "and a total is low by that much."
    )
    if found["left_out_uneven"] > TOLERABLE:
        advised = found["advised_one_in"]
        either = f"set one_in = {advised}, or " if advised else ""
        text += f" To keep it within {TOLERABLE:.0%}, {either}raise reports_per_day."
    if (days := found["yearly_days"]) and days < 365:
        text += (
            f" epsilon_per_year lasts for about {_rounded(days * found['events'])} {what} a year, "
            f"or {_rounded(round(days, 1))} such days. A busier device is undercounted, "
            "unless you raise that limit or one_in."
        )
    if days := found["lifetime_days"]:
        text += f" lifetime_epsilon stops an average device after {days:,.0f} active days."
    return text


def _shuffler(plan: dict[str, Any]) -> Iterator[str]:
    found = plan["shuffler"]
    yield f"At epsilon {rounded_up(found['epsilon'])} against the operator:"
    error, year = (
        _error(plan | {"error": found["error_without"]}),
        found["epsilon_per_year_without"],
    )
    yield f"  {'with no shuffler':<44}{error}, epsilon {rounded_up(year)} a year"
    for label in ("declared", "suggested"):
        if it := found[label]:
            way = f"with one, at its own epsilon {rounded_up(it['own_epsilon'])} ({label})"
            yield (
                f"  {way:<44}{_error(plan | it)}, epsilon {rounded_up(it['epsilon_per_year'], 3)} "
                f"a year, {it['dummies']:,} dummies"
            )
    yield "The metric's own epsilon holds if the shuffler colludes. Errors are for one batch a day."


def _shuffling(plan: dict[str, Any]) -> str:
    shuffled = plan["shuffled"]
    if shuffled["assumptions"] == FIXED_ANSWERS:
        return FIXED_ANSWERS
    if shuffled["epsilon"] < plan["epsilon"]:
        gain = f"gives epsilon {rounded_up(shuffled['epsilon'], 3)} at delta {shuffled['delta']:g}"
    else:
        gain = "adds nothing with so few devices"
    return f"Shuffling alone {gain}. {shuffled['assumptions']}"


def _findings(
    plan: dict[str, Any], kind: Plannable[Any], outlook: Outlook
) -> Iterator[tuple[str, str]]:
    if kind.of == "mean":
        yield "error of the mean", _error(plan)
        return
    yield f"error of a share of {_percent(outlook.share)}", _error(plan)
    if kind.usual_sum:
        yield f"error of {kind.usual_sum[0]}", "+/- " + _percent(plan["sum_error"])
    rarest = "rarest share that stands out"
    if ESTIMATORS[plan["mechanism"]].discovers:
        rarest = f"rarest {outlook.length}-letter string that is found"
    share = plan["detectable_share"]
    holders = f"{_percent(share)}, about {_rounded(share * plan['devices'])} devices"
    yield rarest, holders if share < 1 else "none"


def _comparison(plan: dict[str, Any]) -> Iterator[str]:
    rows = []
    for option in plan["mechanisms"]:
        row = {"mechanism": ("* " if option["chosen"] else "  ") + option["mechanism"]}
        if plan["solved_for"] == "devices":
            row["devices"] = f"{option['devices']:,}"
        elif plan["solved_for"] == "epsilon":
            row["epsilon"] = rounded_up(option["epsilon"])
        row["error"] = _error(option)
        if "detectable_share" in option:
            row["rarest"] = _percent(option["detectable_share"])
        row |= {"report": _size(option["report_bytes"]), "memory": _size(option["memory_bytes"])}
        sizes = [f"{key} {value:,}" for key, value in option["parameters"].items()]
        if option["permanent_epsilon"] is not None:
            sizes.append(f"permanent epsilon {rounded_up(option['permanent_epsilon'], 3)}")
        row[""] = ", ".join(sizes + ["as declared"] * option["declared"])
        rows.append(row)
    rows.insert(0, {name: name for name in rows[0]} | {"mechanism": "  mechanism"})
    widths = {name: max(len(row[name]) for row in rows) for name in rows[0]}
    for row in rows:
        cells = (
            cell.ljust(widths[name]) if name in ("mechanism", "") else cell.rjust(widths[name])
            for name, cell in row.items()
        )
        yield "  ".join(cells).rstrip()


def _error(option: dict[str, Any]) -> str:
    return "+/- " + (_percent if "detectable_share" in option else _rounded)(option["error"])


def _rounded(number: float) -> str:
    return f"{float(f'{number:.3g}'):,.12g}"


def _percent(share: float) -> str:
    return _rounded(100 * share) + "%"


def _size(count: int) -> str:
    for unit, size in (("TB", 10**12), ("GB", 10**9), ("MB", 10**6), ("kB", 10**3)):
        if count >= size:
            return f"{_rounded(count / size)} {unit}"
    return f"{count} B"
