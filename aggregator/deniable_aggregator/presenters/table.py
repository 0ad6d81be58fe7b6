"""An answer as tables for people."""

import math
import sys
from collections.abc import Sequence
from decimal import Decimal
from itertools import groupby

from msgspec import UNSET

from deniable_aggregator.model.answers import Comparison, Result
from deniable_aggregator.presenters.results import notes
from deniable_aggregator.presenters.rows import (
    Figure,
    Place,
    Row,
    changes,
    places,
    rows_of,
    total_of,
)
from deniable_aggregator.presenters.terminal import TableLine, print_lines, say
from deniable_shared.rounding import rounded_up

# A terminal shows this many rows of a list. A pipe gets all of them.
_TERMINAL_ROWS = 40


def print_tables(result: Result) -> None:
    days = f", {result.first} to {result.last}" if result.first else ""
    late = "" if result.complete else " (more may arrive)"
    title = f"{result.app}/{result.metric}" if result.app else "Estimate"
    epsilon = f" at epsilon {rounded_up(result.epsilon)}" if result.epsilon else ""
    reports = _counted(result.reports, result.counted) + _in(result.in_segments or ())
    reports += f", among {result.dummies:,} dummies," if result.dummies else ""
    population = f". Figures are of {result.population}." if result.population else ""
    say(f"{title}: {reports}{epsilon}{days}{late}{population}", bold=True)
    if result.comparison:
        _print_comparison(result, result.comparison)
    elif not result.reports:
        say("No reports yet.")
    else:
        _print_places(result)
    for note in notes(result):
        say(f"Note: {note}")
    _print_definitions(result)


def _print_places(result: Result) -> None:
    for segment, group in groupby(places(result), lambda place: place.segment):
        whole, *periods = group
        if segment is not None:
            say("")
            reports = _counted(whole.part.reports, result.counted)
            say(f"Segment {segment or '(none)'}: {reports}", bold=True)
        # A cohort's device reports in each of its periods, so their total is not of devices.
        repeated = whole.part.retention is not UNSET and result.counted != "devices"
        if (total := total_of(whole.part)) and not (whole.divided or repeated):
            number = f"{total.estimate:,.0f} {result.population}"
            say(f"That stands for about {number} (95% interval {_counts(total)}).")
        if periods:
            _print_trends(periods, result.unit or "")
        elif whole.part.cohorts and whole.part.retention and not whole.divided:
            _print_cohorts(whole)
        elif whole.part.reports and not whole.divided:
            _print_part(whole, result.values or 0 if segment is None else 0, _statistic(result))
    means = [row for row in rows_of(Place(result)) if row.kind == "coordinate"]
    if hidden := len(means) - len(_cut(means)):
        say(f"... and {hidden:,} more coordinates; --format csv prints all")


def _print_definitions(result: Result) -> None:
    for other in result.other_fingerprints:
        if other.reports:
            merge = "" if result.definitions else ", or leave out --fingerprint to merge them"
            say(
                f"Not included: {other.reports:,} reports of another definition; "
                f"see them with --fingerprint {other.fingerprint}{merge}"
            )
    merged = result.definitions or []
    for each in merged if len(merged) > 1 or any(it.changes for it in merged) else ():
        since = f", first seen on {each.since}" if each.since else ""
        reports = _counted(each.reports, "reports")
        if not each.reports and result.comparison and result.comparison.reports:
            reports = "only on the compared side"
        say(" ".join([f"Definition {each.fingerprint}: {reports}{since}.", *each.changes]))


def _print_part(place: Place, values: int, heading: str) -> None:
    """`values` is how many rows there were, if a limit left some out."""
    part, rows = place.part, list(rows_of(place))
    shares = [row for row in rows if row.count]
    shown = shares if part.quantiles else _cut(shares)
    print_lines([_count_line(row, row.total or row.count) for row in shown if row.count], "value")
    if part.given:
        kept = max(part.given.estimate, 0)
        say(f"Shares are of about {kept:,.0f} of the reports.")
    if hidden := (values or len(shares)) - len(shown):
        say(f"... and {hidden:,} more; --format csv without --limit prints all")
    statistics = _cut([row for row in rows if not row.count])
    print_lines([_statistic_line(row.label, row) for row in statistics], heading)
    if not all(row.significant for row in shown):
        say("~ marks what cannot be told from noise.", dim=True)
    if part.cohorts is not UNSET:
        say("These are ages in periods. Retention needs two whole periods that are over.", dim=True)
    if full := part.full:
        share, low, high = (min(max(it, 0), 1) for it in (full.estimate, full.low, full.high))
        low, high = _outward(low, high, 3)
        say(f"{share:.1%} of sets were full (95% interval {low:.1%} to {high:.1%}).", dim=True)
    if part.detectable_share:
        say(_too_rare(part.detectable_share), dim=True)


def _print_cohorts(place: Place) -> None:
    """The curve of all cohorts together, and then each cohort."""
    rows = list(rows_of(place))

    def line(name: str, row: Row, cells: dict[str, str]) -> TableLine:
        cells |= {"retained": f"{row.estimate:.1%}", "95% interval": _percents(row.bounded)}
        return TableLine(name, cells, row.bounded)

    print_lines([line(it.label, it, {}) for it in rows if it.kind == "retention"], "all cohorts")
    lines = [
        line(f"{it.cohort.first} {it.label}", it, {"devices": f"{it.cohort.size:,.0f}"})
        for it in rows
        if it.cohort
    ]
    print_lines(lines, "cohort")


def _print_trends(periods: Sequence[Place], unit: str) -> None:
    """A table for each value. A histogram has one for each quantile instead."""
    trends: dict[str, list[TableLine]] = {}
    devices = all(it.period and it.period.counted == "devices" for it in periods)
    for place in periods:
        day, rows = str(place.period and place.period.first), list(rows_of(place))
        statistics = _cut([row for row in rows if not row.count])
        for row in (it for it in statistics or rows if it.reports):
            line = _statistic_line(day, row) if statistics else _trend_line(day, row, devices)
            trends.setdefault(row.label, []).append(line)
    for label, lines in trends.items():
        print_lines(lines, f"{label} ({unit})" if unit else label)


def _print_comparison(result: Result, comparison: Comparison) -> None:
    segments = _in(comparison.segments)
    say(
        f"Compared with {_counted(comparison.reports, comparison.counted)}{segments}, "
        f"{comparison.first} to {comparison.last}"
    )
    rows = list(changes(result))
    statistics = [row for row in rows if row.kind == "quantile"]
    retention = [row for row in rows if row.kind == "retention"]
    rows = rows[: len(comparison.changes)]
    rows = rows if result.quantiles else _cut(rows)
    verdicts = "within noise", "more than noise"
    if imbalance := comparison.imbalance:
        sizes = "{:,} against {:,}".format(*imbalance.reports)
        if comparison.split:
            say(f"No verdict: {sizes} does not fit a split of {comparison.split}.", bold=True)
            verdicts = "cannot be trusted", ""
        else:
            say(f"Unequal sizes, {sizes}: if these are equal arms, trust no difference.", bold=True)
            verdicts = "within noise", "sizes differ; more than noise"
    forged = any(row.forged for row in (*rows, *statistics, *retention))
    for heading, some in (
        ("retention", retention),
        ("value", rows),
        (_statistic(result), statistics),
    ):
        print_lines([_change_line(row, verdicts, forged=forged) for row in some], heading)
    if comparison.values > len(rows):
        say(
            f"... and {comparison.values - len(rows):,} more. Of all "
            f"{comparison.values:,}, {comparison.changed:,} changed by more than noise."
        )


def _count_line(row: Row, count: Figure) -> TableLine:
    cells = {} if row.true is None else {"true": f"{row.true * _scale(row):,.0f}"}
    cells["total" if row.total else "estimate"] = f"{count.estimate:,.0f}"
    cells["95% interval"] = _counts(count)
    cells["share"] = f"{row.estimate:.2%}"
    if row.place.part.given or row.total:
        cells["its 95% interval"] = _percents(row.bounded)
    return TableLine(row.label, cells | _listed_in(row), row.bounded, not row.significant)


def _trend_line(day: str, row: Row, devices: bool) -> TableLine:
    cells = {
        "devices" if devices else "reports": f"{row.place.part.reports:,}",
        "share": f"{row.estimate:.2%}",
        "95% interval": _percents(row.bounded),
    }
    if row.total:
        cells |= {"total": f"{row.total.estimate:,.0f}", "its 95% interval": _counts(row.total)}
    return TableLine(day, cells | _listed_in(row), row.bounded, not row.significant)


def _statistic_line(label: str, row: Row) -> TableLine:
    beyond = {"below": "< ", "above": ">= ", None: ""}[row.outside]
    cells = {} if row.true is None else {"true": _number(row.true)}
    cells["estimate"] = beyond + _number(row.estimate)
    cells["95% interval"] = f"{_number(row.low)} to {_number(row.high)}"
    if ends := row.interpolated:
        cells["if even within bins"] = f"{_number(ends.low)} to {_number(ends.high)}"
    return TableLine(label, cells)


def _change_line(row: Row, verdicts: tuple[str, str], *, forged: bool) -> TableLine:
    change, low, high = row.bounded
    if row.kind in ("share", "retention"):
        # Enough places to tell the interval's nearer end from zero.
        nearer = 100 * min(abs(low), abs(high)) if row.significant else 1
        digits = min(max(2, -math.floor(math.log10(nearer or 1))), 6)
        low, high = _outward(100 * low, 100 * high, digits)
        cells = {
            "change": f"{100 * change:+.{digits}f} points",
            "95% interval": f"{low:+.{digits}f} to {high:+.{digits}f}",
        }
    else:
        cells = {"change": f"{change:+.4g}", "95% interval": f"{low:+.4g} to {high:+.4g}"}
    if even := row.interpolated:
        cells["if even within bins"] = f"{even.low:+.4g} to {even.high:+.4g}"
    cells["lift"] = ""
    # Only the interval of a significant lift allows for its having been picked.
    if row.significant and row.lift and not even:
        low, high = _outward(100 * row.lift.low, 100 * row.lift.high, 1)
        cells["lift"] = f"{row.lift.estimate:+.1%} ({low:+.1f} to {high:+.1f})"
    cells["verdict"] = verdicts[bool(row.significant)]
    if forged:
        cells["forged reports could explain it"] = f"about {row.forged:,}" if row.forged else ""
    return TableLine(row.label, cells, None, not row.significant)


def _statistic(result: Result) -> str:
    return f"statistic ({result.unit})" if result.unit else "statistic"


def _cut(rows: list[Row]) -> list[Row]:
    return rows[:_TERMINAL_ROWS] if sys.stdout.isatty() else rows


def _counted(reports: int, counted: str) -> str:
    devices = counted == "devices" and reports > 1
    return f"{reports:,} report{'s' * (reports != 1)}" + " from as many devices" * devices


def _in(segments: Sequence[str]) -> str:
    return f" in {', '.join(it or '(none)' for it in segments)}" if segments else ""


def _too_rare(share: float) -> str:
    if share >= 1:
        return "There are too few reports to see any share yet."
    percent = Decimal(f"{100 * share:.2g}")
    return f"Shares under about {percent:f}% are too rare to see."


def _listed_in(row: Row) -> dict[str, str]:
    return {} if row.listed_in is None else {"listed in": f"{row.listed_in:,}"}


def _number(number: float | None) -> str:
    return "?" if number is None else f"{number:,.5g}" if abs(number) < 1e4 else f"{number:,.0f}"


def _scale(row: Row) -> float:
    """For how many events a report stands."""
    part = row.place.part
    return (part.total or part.reports) / max(part.reports, 1)


def _counts(count: Figure) -> str:
    return "{:,.0f} to {:,.0f}".format(*_outward(count.low, count.high, 0))


def _percents(share: Figure) -> str:
    return "{:.2f}% to {:.2f}%".format(*_outward(100 * share.low, 100 * share.high, 2))


def _outward(low: float, high: float, digits: int) -> tuple[float, float]:
    """Rounded away from each other, so that a narrow interval never reads as certainty."""
    return math.floor(low * 10**digits) / 10**digits, math.ceil(high * 10**digits) / 10**digits
