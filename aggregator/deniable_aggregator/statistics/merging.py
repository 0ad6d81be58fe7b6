"""Adding up the counts of a metric's definitions.

Each report belongs to one definition, so unbiased counts add and so do their variances. They are
never weighted by precision: those who upgrade early are other people than those who upgrade late.
"""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from msgspec import UNSET
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

from deniable_aggregator.model.answers import Part
from deniable_aggregator.model.breakdown import Breakdown
from deniable_aggregator.model.frequencies import Floats, Frequencies, Indexes
from deniable_aggregator.statistics.counts import Counts
from deniable_aggregator.statistics.intervals import ends_of
from deniable_aggregator.statistics.measured import Differences
from deniable_aggregator.statistics.significance import chances_if_absent, null_stderr_of
from deniable_shared.domains.base import OTHER

_UNDERCOUNTED = (
    "Some values are not in every definition, so only some of the reports could name them. "
    "Their shares are of those reports, and their counts lack their holders among the rest."
)
_PARTLY_LISTED = (
    "A value that only some definitions list is compared among their reports, if both sides have "
    "any. Every other row counts only what all definitions list."
)


@dataclass(frozen=True, kw_only=True)
class MergedCounts(Counts):
    """The counts of several definitions, which need not all list every value."""

    parts: Sequence[Counts]
    places: Sequence[Indexes]  # for each part, the row of each of its values
    listed_in: Indexes  # for each row, how many reports could have named it
    weighted_in: Indexes  # the same, with each report weighed by its `one_in`
    partial: NDArray[np.bool_]  # the rows that some definition does not list
    # The same rows, counting only what every definition lists, with all the rest as "(other)".
    alike: Callable[[], "MergedCounts"] | None = None

    @property
    def base(self) -> Indexes | int:
        return self.weighted_in if self.partial.any() else self.reports

    def present(self, chosen: Indexes) -> Part:
        part = super().present(chosen)
        if self.among:  # a search sees less than a test of one value does
            part.detectable_share = UNSET
        if (self.listed_in < self.reports).any():
            part.notes.append(_UNDERCOUNTED)
        if self.partial.any():
            for row, reports in zip(part.estimates, self.listed_in[chosen].tolist(), strict=True):
                row.listed_in = reports
        return part

    def minus(self, other: Self, repeats: tuple[float, float]) -> Differences:
        """A value is compared among the reports that could name it, if both sides have some."""
        found = super().minus(other, repeats)
        if self.alike and other.alike:
            found = found.where(self.partial, Counts.minus(self.alike(), other.alike(), repeats))
        comparable = (self.listed_in > 0) & (other.listed_in > 0)
        # Each then means something else by "(other)", or it is all that they have in common.
        if self.partial.any() and (not self.alike or (~self.partial).sum() == 1):
            comparable &= [label != OTHER for label in self.labels]
        notes = (_PARTLY_LISTED,) * bool(self.partial.any())
        return found.only(np.flatnonzero(comparable))._replace(notes=notes)

    def same_values(self, breakdown: Breakdown, *others: Self) -> Breakdown:
        first, *rest = (part for each in (self, *others) for part in each.parts)
        return first.same_values(breakdown, *rest)


def merge_counts(
    parts: Sequence[Counts], renamed: Mapping[str, str] | None = None, one_in: Sequence[int] = ()
) -> MergedCounts:
    """A row for each value of any part, in the order of the first that has it."""
    first, weighted = parts[0], weigh(parts, one_in)
    labels, details, places = _rows(parts, renamed or {})
    listed = np.array([np.isin(np.arange(len(labels)), place) for place in places])
    reports, partial = sum(part.reports for part in parts), ~np.logical_and.reduce(listed)
    return MergedCounts(
        labels,
        add_up(weighted, places, len(labels)),
        reports,
        complete=all(part.complete for part in parts),
        ranked=first.ranked,
        among=sum(part.among for part in parts),
        details=details,
        parts=parts,
        places=places,
        listed_in=np.array([part.reports for part in parts]) @ listed,
        weighted_in=np.where(partial, np.array([it.reports for it in weighted]) @ listed, reports),
        partial=partial,
    )


def weights_of(reports: Sequence[int], one_in: Sequence[int]) -> list[float]:
    """How much a report of each definition weighs: as many events as it stands for.

    The weights of all the reports add up to their number.
    """
    if len(set(one_in)) < 2 or not any(reports):
        return [1] * len(reports)
    mean = float(np.average(one_in, weights=reports))
    return [each / mean for each in one_in]


def weigh(parts: Sequence[Counts], one_in: Sequence[int]) -> list[Counts]:
    """The counts as if all definitions had sampled at one rate."""
    weights = weights_of([part.reports for part in parts], one_in)
    return [
        part
        if weight == 1
        else Counts(part.labels, part.found.times(weight), math.ceil(part.reports * weight), False)
        for part, weight in zip(parts, weights, strict=True)
    ]


def _rows(
    parts: Sequence[Counts], renamed: Mapping[str, str]
) -> tuple[Sequence[object], Mapping[str, Sequence[object]], list[Indexes]]:
    """The merged rows' values and details, and the row into which each part's own rows go."""
    first = parts[0]
    if not renamed and all(
        (part.labels, part.details) == (first.labels, first.details) for part in parts
    ):
        return first.labels, first.details, [np.arange(len(first.labels))] * len(parts)
    row_of: dict[Hashable, int] = {}
    labels: list[object] = []
    details: dict[str, list[object]] = {name: [] for part in parts for name in part.details}
    places = []
    for part in parts:
        rows = []
        for index, given in enumerate(part.labels):
            label = renamed.get(given, given) if isinstance(given, str) else given
            own = {name: detail[index] for name, detail in part.details.items()}
            rows.append(row_of.setdefault((repr(label), bool(own.get("cut"))), len(labels)))
            if rows[-1] == len(labels):
                labels.append(label)
                for name, detail in details.items():
                    detail.append(own.get(name, UNSET))
        places.append(np.array(rows, np.intp))
    return labels, details, places


def add_up(parts: Sequence[Counts], places: Sequence[Indexes], size: int) -> Frequencies:
    """The sums of independent estimates. `places` has the row of each part's every value.

    Each end of an interval is as far from the sum as the parts' own ends are, added in squares
    (Zou and Donner's recovery of variances, 2008), so that it stays as lopsided as they are.
    """
    live = [(part, place) for part, place in zip(parts, places, strict=True) if part.reports]
    if len(live) == 1 and np.array_equal(live[0][1], np.arange(size)):
        return live[0][0].found

    def total(figure: Callable[[Frequencies], Floats], *, weighted: bool = False) -> Floats:
        sums = np.zeros(size)
        for part, place in live:
            sums += np.bincount(place, figure(part.found), size) * (part.reports if weighted else 1)
        return sums

    unbiased, variance = total(lambda it: it.unbiased), total(lambda it: it.stderr**2)
    null = np.sqrt(total(lambda it: null_stderr_of(it) ** 2))
    excess, ones = total(_excess), total(lambda it: np.ones_like(it.stderr), weighted=True)
    certain = np.where(total(lambda it: chances_if_absent(it) == 0) > 0, np.inf, -np.inf)
    steps = total(lambda it: it.step * it.stderr**2).sum()
    reach = np.zeros(size)  # a forger would choose the definition in which a report weighs most
    for part, place in live:
        reach[place] = np.maximum(reach[place], part.found.furthest)
    found = Frequencies(
        unbiased,
        np.sqrt(variance),
        notes=tuple(dict.fromkeys(note for part, _ in live for note in part.found.notes)),
        low=unbiased - np.sqrt(total(lambda it: (it.unbiased - ends_of(it)[0]) ** 2)),
        high=unbiased + np.sqrt(total(lambda it: (ends_of(it)[1] - it.unbiased) ** 2)),
        p_values=ndtr(-np.divide(excess, null, out=certain, where=null > 0)),
        null_stderr=null,
        slope=total(lambda it: it.slope * np.ones_like(it.stderr), weighted=True) / ones.clip(1),
        step=float(steps / variance.sum()) if steps else 1,
        reach=reach,
    )
    if any(part.found.count is not None for part, _ in live):  # a decoder that guesses for itself
        guesses = (np.bincount(place, part.columns["count"], size) for part, place in live)
        return replace(found, count=np.sum(list(guesses), axis=0, dtype=np.float64))
    return found


def _excess(found: Frequencies) -> Floats:
    """An estimate, lowered until a normal error would find it no more surprising than its own does.

    A rare value's error has a long upper tail. These sums can be tested as if it had none.
    """
    score = -ndtri(chances_if_absent(found).clip(1e-300, 0.5))
    excess: Floats = np.minimum(found.unbiased, score * null_stderr_of(found))
    return excess
