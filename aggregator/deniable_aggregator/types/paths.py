"""What `hierarchy` and `location` share: a tree whose levels are measured from the top down."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, Self, TypeVar

import numpy as np

from deniable_aggregator.mechanisms.tree.estimator import TreeEstimator
from deniable_aggregator.model.breakdown import Breakdown, QueryError
from deniable_aggregator.model.counters import Totals
from deniable_aggregator.model.frequencies import Frequencies
from deniable_aggregator.statistics.counts import Counts
from deniable_aggregator.statistics.merging import add_up, weigh
from deniable_aggregator.types.base import Reading, one_in
from deniable_aggregator.types.jobs import (
    Plannable,
    Simulated,
)
from deniable_shared.domains.hierarchy import PathDomain
from deniable_shared.text import quote

P = TypeVar("P", bound=PathDomain)


class TreeCounters(NamedTuple):
    """The counters of one or more definitions, whose levels agree down to the one asked for."""

    definitions: Sequence[tuple[TreeEstimator, Totals]]
    one_in: Sequence[int] = ()

    @property
    def reports(self) -> int:
        return sum(totals.reports for _, totals in self.definitions)

    @property
    def levels(self) -> float:
        """Among how many levels the device of an average report chose."""
        total = sum(it.mechanism.levels * totals.reports for it, totals in self.definitions)
        return total / max(self.reports, 1)

    def level(self, depth: int, nodes: Sequence[bytes]) -> Frequencies:
        parts = [
            Counts(nodes, estimator.level(totals.counters, depth, nodes), totals.reports, False)
            for estimator, totals in self.definitions
        ]
        return add_up(weigh(parts, self.one_in), [np.arange(len(nodes))] * len(parts), len(nodes))


class PathType(Plannable[P], Simulated[P]):
    takes = ("candidates", "where", "level")
    followed = 20

    @property
    def depth(self) -> int:
        return self.domain.depth

    def measure(self, totals: Totals, breakdown: Breakdown) -> Counts:
        return self.merge([Reading(self, lambda: totals)], breakdown)

    def merge(self, readings: Sequence[Reading], breakdown: Breakdown) -> Counts:
        """Definitions are added level by level, before any cell is chosen or any count fitted."""
        definitions = [(kind.estimator, totals()) for kind, totals in readings]
        counters = TreeCounters(definitions, one_in(readings))
        return self._rows(counters, self.asked_depth(breakdown), breakdown)

    def obstacle(self, kinds: Sequence[Self], breakdown: Breakdown) -> str | None:
        depth = self.asked_depth(breakdown)
        if kinds[-1].depth < depth:
            return f"it has no level below {kinds[-1].depth}, and this is level {depth}"
        if (theirs := kinds[-1].levels[:depth]) != self.levels[:depth]:
            return f"its levels begin {', '.join(theirs)}"
        return None

    @abstractmethod
    def _rows(self, counters: TreeCounters, depth: int, breakdown: Breakdown) -> Counts: ...

    @abstractmethod
    def asked_depth(self, breakdown: Breakdown) -> int: ...

    def _depth_of(self, level: int | str) -> int:
        for names in (self.levels, [str(depth + 1) for depth in range(self.depth)]):
            if str(level) in names:
                return names.index(str(level)) + 1
        named = f"{', '.join(self.levels)}, or " if self.levels else ""
        raise QueryError(
            f"{self.metric.name} has no level {quote(level)}; "
            f"choose {named}a number from 1 to {self.depth}"
        )
