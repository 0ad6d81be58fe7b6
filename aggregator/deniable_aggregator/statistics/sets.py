"""The counts of a set's items, and how often sets were full."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from deniable_aggregator.model.answers import MeanEstimate, Part
from deniable_aggregator.model.frequencies import Indexes
from deniable_aggregator.statistics.counts import Counts
from deniable_aggregator.statistics.denoise import denoise
from deniable_aggregator.statistics.intervals import ends_of
from deniable_aggregator.statistics.merging import MergedCounts, add_up


@dataclass(frozen=True, kw_only=True)
class ItemCounts(Counts):
    # For each definition that can cut a set, its `max_items` and its count of sets with room left.
    with_room: Sequence[tuple[int, Counts]] = ()

    def denoised(self) -> Self:
        """With best guesses, whose total may exceed the reports, since a set has many items."""
        guess = denoise(self.found, self.reports * len(self.labels), complete=False)
        return replace(self, found=replace(self.found, count=guess))

    def present(self, chosen: Indexes) -> Part:
        part = super().present(chosen)
        if self.with_room:
            part.full = _full([counts for _, counts in self.with_room])
        part.notes += dict.fromkeys(
            f"Some sets were full at max_items = {most}, and any that were longer were cut at "
            "random. So a share may be too low by up to the share of sets that were full, which "
            "no interval includes. To keep more, raise max_items in the manifest."
            for most, counts in self.with_room
            if _full([counts]).low > 0
        )
        return part


@dataclass(frozen=True, kw_only=True)
class MergedItemCounts(ItemCounts, MergedCounts):
    """The counts of items over several definitions."""


def _full(with_room: Sequence[Counts]) -> MeanEstimate:
    found = add_up(with_room, [np.zeros(1, np.intp)] * len(with_room), 1)
    reports = sum(each.reports for each in with_room)
    share, high, low = (1 - float(each[0]) / reports for each in (found.unbiased, *ends_of(found)))
    return MeanEstimate(share, float(found.stderr[0]) / reports, low, high)
