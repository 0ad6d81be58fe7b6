"""`tree`: for each level, `ring`'s sums for its declared nodes, and its number of reports.

Sensitivity. A report falls in one level. There it moves at most m sums by 1, where m is the most
that `ring` finds in that level's rows, and that level's number of reports by 1. So adding a report
moves m + 1 integers and the report count. Two reports differ in at most m + m' + 2, where m and m'
are those of their levels, which may be the same one.

A release has, for each level in turn, its nodes and then its rests. The rests are worked out from
the noisy sums, so they cost nothing.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property

import numpy as np

from deniable_aggregator.mechanisms.base import FrequencyEstimator
from deniable_aggregator.mechanisms.common import sketch
from deniable_aggregator.mechanisms.common.sensitivity import Sensitivity
from deniable_aggregator.mechanisms.common.statistic import (
    Decoded,
    Noisy,
    Statistic,
    UnpublishableError,
)
from deniable_aggregator.mechanisms.ring.sums import RingSums
from deniable_aggregator.model.breakdown import Candidate
from deniable_aggregator.model.counters import Counters
from deniable_aggregator.model.frequencies import Indexes
from deniable_aggregator.statistics.outline import NodePath, Outline, listed_path
from deniable_shared.domains.hierarchy import SEPARATOR
from deniable_shared.mechanisms.ring import Ring
from deniable_shared.mechanisms.tree import ROWS_PER_LEVEL

# In standard deviations of its noise. A level with fewer reports is taken to have its usual part.
_WELL_COUNTED = 10


def encoded(nodes: Iterable[NodePath]) -> list[bytes]:
    return [SEPARATOR.join(map(str.encode, node)) for node in nodes]


class _LevelSums(RingSums):
    def __init__(self, ring: FrequencyEstimator[Ring], nodes: list[NodePath]) -> None:
        super().__init__(ring, [node[-1] for node in nodes])
        self.values[: len(nodes)] = encoded(nodes)
        self._rows = slice((len(nodes[0]) - 1) * ROWS_PER_LEVEL, len(nodes[0]) * ROWS_PER_LEVEL)

    def _slots(self) -> Iterator[Indexes]:
        hashes = sketch.hash_values(self.values)
        for multiplier in sketch.row_multipliers(self._rows.stop)[self._rows, None]:
            yield sketch.positions(hashes, multiplier, self._mechanism.width)

    def measure(self, counters: Counters) -> list[int]:
        own = Counters(0, 0)
        own.cells, own.row_reports = counters.cells[self._rows], counters.row_reports[self._rows]
        return [*super().measure(own), own.reports]


def declared_outline(candidates: Sequence[Candidate], levels: int) -> Outline:
    """Down to the deepest level at which any node is declared, in an order of its own."""
    paths = sorted(map(listed_path, candidates))
    return Outline(paths, min(levels, max(map(len, paths), default=0)))


class TreeSums(Statistic):
    def __init__(
        self, ring: FrequencyEstimator[Ring], levels: int, candidates: Sequence[Candidate]
    ) -> None:
        self._levels, self._outline = levels, declared_outline(candidates, levels)
        if not self._outline.depth:
            raise UnpublishableError(
                "has no declared paths, and one that was found in the reports could reveal who "
                "sent it; only a hierarchy with a candidates file in the manifest can be published"
            )
        self._sums = [_LevelSums(ring, nodes) for nodes in self._outline.nodes[1:]]

    @cached_property
    def sensitivity(self) -> Sensitivity:
        moved = max(level.most_supported for level in self._sums) + 1
        return Sensitivity.of_counts(moved, 2 * moved)

    def measure(self, counters: Counters) -> list[int]:
        return [number for level in self._sums for number in level.measure(counters)]

    def decode(self, noisy: Noisy) -> Decoded:
        outline, reports, start = self._outline, max(noisy.reports, 1), 0
        parents, unsure = np.array([float(noisy.reports)]), np.array([noisy.variance])
        blocks, singles = [], []
        for depth, level in enumerate(self._sums, 1):
            end = start + len(level.values)
            sampled = int(noisy.values[end])
            found = level.decode(Noisy(noisy.values[start:end], sampled, noisy.variance, 1))
            counted = min(sampled, noisy.reports) > _WELL_COUNTED * noisy.variance**0.5
            stretch = max(reports / sampled, 1) if counted else self._levels
            counts = found.unbiased * stretch
            shares = (counts / reports).clip(0, 1)
            variance = found.variance * stretch**2 + (stretch - 1) * reports * shares * (1 - shares)
            # All of a level's nodes share the noise on its number of reports, and on the total.
            pull = level.other * found.single**0.5 * stretch
            ratio = counted * (1 + stretch**2) * noisy.variance
            variance += ratio * shares**2
            children = outline.by_parent(depth, np.ones(len(counts)))
            listed = outline.by_parent(depth, shares).clip(0, 1)
            rest = outline.rest_variance(
                depth, (parents, counts), (unsure, variance), reports, self._levels
            )
            rest += (children * pull + listed * ratio**0.5) ** 2
            blocks += [
                (counts, variance, found.null_variance * stretch**2),
                (parents - outline.by_parent(depth, counts), rest, rest),
            ]
            singles.append(found.single * stretch**2)
            parents, unsure, start = counts, variance, end + 1
        unbiased, variance, null = map(np.concatenate, zip(*blocks, strict=True))
        return Decoded(unbiased, variance, null, min(singles))
