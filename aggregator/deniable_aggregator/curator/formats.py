"""A release in words, and as CSV in which values stay text."""

import csv
import io
import json
from typing import Any

from msgspec import UNSET

from deniable_aggregator.curator.figures import as_result
from deniable_aggregator.presenters.results import csv_cell, recorded_rows
from deniable_aggregator.presenters.rows import flat
from deniable_shared.rounding import rounded_up

Release = dict[str, Any]


def summary(release: Release) -> str:
    days = release["from"] + ("" if release["from"] == release["to"] else f" to {release['to']}")
    asked = release.get("asked", {})
    kept = {"segment": asked["segments"]} if asked.get("segments") and "group" not in asked else {}
    days += " (UTC)" + "".join(
        f", only {name} {' or '.join(it or '(none)' for it in values)}"
        for name, values in (*kept.items(), *asked.get("where", {}).items())
    )
    if "reports" not in release:
        what = "The commonest values" if "top" in release else "The bin that holds the median"
        return f"{what}, {days}"
    interval = release["reports_interval"]
    return (
        f"About {release['reports']:,} reports "
        f"(95% interval {interval['low']:,} to {interval['high']:,}), {days}"
    )


def provenance(release: Release) -> str:
    """Which noise was added where, so that the two epsilons are not taken for each other."""
    privacy = release["privacy"]
    return (
        f"Release {release['id']}, made by Deniable on {release['published']}. The aggregator "
        f"added noise for a central epsilon of {rounded_up(release['epsilon'])}, with OpenDP's "
        f"{privacy['mechanism'].title()} mechanism at scale {privacy['scale']:.4g}, whose proof "
        "OpenDP has not finished vetting. Each report was randomized on its device first, at a "
        f"local epsilon of {rounded_up(privacy['local_epsilon'])}."
    )


def picks(release: Release) -> list[dict[str, Any]]:
    """What the exponential mechanism chose, if anything."""
    chosen: list[dict[str, Any]] = release.get("top", [])
    return [release["median"]] if "median" in release else chosen


def as_csv(release: Release) -> str:
    """A row for each value. The first row's last columns hold the guarantee and the notes."""
    result = as_result(release)
    if not result.retention:  # its ages are all that it has
        result.cohorts = UNSET
    rows = [*map(flat, picks(release))] or [it.record() for it in recorded_rows(result)]
    names = ("app", "metric", "from", "to", "reports", "epsilon", "delta")
    # Periods and segments bring columns of their own.
    of_parts = {"from", "to", "reports"} & {*rows[0]}
    shared = {name: release[name] for name in names if name in release and name not in of_parts}
    if asked := release.get("asked"):
        shared["asked"] = json.dumps(asked, ensure_ascii=False)
    words = {"guarantee": release["guarantee"], "notes": " ".join(release["notes"])}
    shared |= {"population": release["population"]} if "population" in release else {}
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    # A table's field may be called "app" too.
    own = (f"value.{name}" if name in shared or name in words else name for name in rows[0])
    writer.writerow(map(csv_cell, [*own, *shared, *words]))
    for index, row in enumerate(rows):
        said = words.values() if index == 0 else [""] * len(words)
        writer.writerow(map(csv_cell, [*row.values(), *shared.values(), *said]))
    return text.getvalue()
