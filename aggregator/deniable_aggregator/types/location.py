"""`location`: the cells that stand out at one level, found by descending from the top.

A level's cells are all the 32 parts of those that stood out one level above. Each level has its own
reports, so the noise that chose a cell's parent is not the noise on which the cell is tested. All
those cells are tested together, and only then cut to the significant ones.

A cell's count comes from its own level alone. Fitting it to its parent's would pass down the errors
of every level above, and of the 31 siblings at each.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain
from typing import Any, Literal, Self

import numpy as np

from deniable_aggregator.mechanisms.tree.sums import encoded
from deniable_aggregator.model.answers import Part
from deniable_aggregator.model.breakdown import Breakdown, QueryError
from deniable_aggregator.model.frequencies import Frequencies, Indexes
from deniable_aggregator.runtime.effort import Cost, stoppable
from deniable_aggregator.statistics.counts import Counts
from deniable_aggregator.statistics.crowd import Crowd
from deniable_aggregator.statistics.denoise import denoise
from deniable_aggregator.statistics.measured import Differences
from deniable_aggregator.statistics.significance import (
    chances_if_absent,
    discoveries,
    null_stderr_of,
    significant_share,
)
from deniable_aggregator.types.base import Values
from deniable_aggregator.types.jobs import (
    Expected,
    PopulationCells,
    Weighted,
)
from deniable_aggregator.types.paths import PathType, TreeCounters
from deniable_aggregator.types.towns import town_of
from deniable_shared.domains.location import ALPHABET, Location
from deniable_shared.text import quote

# A cell is opened if an empty one would look so full with this chance at most. It is under 1/32,
# so that a descent into empty cells dies out.
_OPENED = 0.025
# At each level. It bounds the time of a query; `where` chooses which come first.
_MOST_OPENED = 1024
# A mark on a map is read as a fact, so 1% of those found may be false, and not the usual 5%.
_STRICTER = 5
_WHERE = "cell"
_USUAL_CELLS = 1000


def bounds(cell: str) -> list[float]:
    """West, south, east and north, as GeoJSON orders a box."""
    corner, size = [-180.0, -90.0], [360.0, 180.0]
    for place, bit in enumerate("".join(f"{ALPHABET.index(each):05b}" for each in cell)):
        size[place % 2] /= 2
        corner[place % 2] += size[place % 2] * int(bit)
    return [*corner, corner[0] + size[0], corner[1] + size[1]]


@lru_cache(4096)  # each period and segment names the same cells
def _town(cell: str) -> str | None:
    return town_of(bounds(cell))


@lru_cache(1)  # each period and segment measures the same cells
def _spelt(discovered: tuple[bytes, ...]) -> tuple[list[str], list[bytes]]:
    """The cells as rows name them, and as devices encode them."""
    cells = [*map(bytes.decode, discovered)]
    return cells, encoded(map(tuple, cells))


@dataclass(frozen=True, kw_only=True)
class CellCounts(Counts):
    named: bool  # the query listed these cells, so all are shown

    def order(self) -> Indexes:
        order = super().order()
        return order if self.named else order[self.columns["significant"][order]]

    def present(self, chosen: Indexes) -> Part:
        part = super().present(chosen)
        for row in stoppable(part.estimates):
            row.bounds = bounds(row.value)
            row.town = _town(row.value)
        if self.reports and self.labels and not self.named:
            noise = float(np.median(null_stderr_of(self.found)))
            part.detectable_share = significant_share(noise, self.among, self.reports)
        if self.reports and not len(self.order()):
            part.notes.append("No cell stands out yet. Ask for a lower level or for more days.")
        return part

    def minus(self, other: Self, repeats: tuple[float, float]) -> Differences:
        """Every cell is tested, but one that is neither found nor changed is left out."""
        found = super().minus(other, repeats)
        shown = discoveries(found.p_values, found.among)
        shown[self.order()] = shown[other.order()] = True
        found = found.only(np.flatnonzero(shown))
        boxes = [bounds(str(cell)) for cell in found.labels["value"]]
        towns = [_town(str(cell)) for cell in stoppable(found.labels["value"])]
        return found._replace(labels={**found.labels, "bounds": boxes, "town": towns})

    def same_values(self, breakdown: Breakdown, *others: Self) -> Breakdown:
        if self.named:
            return breakdown
        cells = dict.fromkeys(chain(self.labels, *(other.labels for other in others)))
        return replace(breakdown, discovered=tuple(str(cell).encode() for cell in cells))


class LocationType(PathType[Location]):
    plural = "locations"
    on_a_map = True
    draft_options = ("precision",), ("values",)
    implied_by = "precision"

    @property
    def candidates(self) -> Literal["discovered"]:
        return "discovered"

    def asked_depth(self, breakdown: Breakdown) -> int:
        if breakdown.level is not None:
            return self._depth_of(breakdown.level)
        return len(self._geohash(breakdown.candidates[0])) if breakdown.candidates else self.depth

    def _geohash(self, given: object) -> str:
        cell = given.lower() if isinstance(given, str) else ""
        if not 1 <= len(cell) <= self.depth or cell.strip(ALPHABET):
            raise QueryError(f"{quote(given)} is no geohash of 1 to {self.depth} characters")
        return cell

    def _within(self, breakdown: Breakdown, depth: int) -> tuple[str, ...]:
        """The cells that `where` keeps; the empty one is the world."""
        if not breakdown.where:
            return ("",)
        if list(breakdown.where) != [_WHERE] or not breakdown.where[_WHERE]:
            raise QueryError(f"for a location, where takes only a geohash, as in {_WHERE}=u0")
        cells = tuple(dict.fromkeys(map(self._geohash, breakdown.where[_WHERE])))
        if len(cells) > _MOST_OPENED:
            raise QueryError(f"where names {len(cells):,} cells; the limit is {_MOST_OPENED:,}")
        if (longest := max(map(len, cells))) > depth:
            raise QueryError(f"where names a cell of level {longest}, so level cannot be less")
        return cells

    def _named(self, breakdown: Breakdown, depth: int) -> list[str] | None:
        if breakdown.candidates is None:
            return None
        cells = list(dict.fromkeys(map(self._geohash, breakdown.candidates)))
        if other := [cell for cell in cells if len(cell) != depth]:
            raise QueryError(f"the candidate {quote(other[0])} is not a cell of level {depth}")
        return cells

    def check(self, kinds: Sequence[Self], breakdown: Breakdown) -> None:
        depth = self.asked_depth(breakdown)
        self._within(breakdown, depth)
        self._named(breakdown, depth)

    def _rows(self, counters: TreeCounters, depth: int, breakdown: Breakdown) -> Counts:
        if breakdown.candidates is None and breakdown.discovered is not None:
            # A search in more reports has found these, so the levels above need not be decoded.
            cells, values = _spelt(breakdown.discovered)
            figures, among = counters.level(depth, values), _STRICTER * len(cells)
            return CellCounts(cells, figures, counters.reports, False, among=among, named=False)
        within, named = self._within(breakdown, depth), self._named(breakdown, depth)
        level, found, crowded = _descend(counters, depth, within, named or ())
        figures = replace(found, count=denoise(found, counters.reports, complete=False))
        rows = {cell: row for row, cell in enumerate(level)}
        cells = [cell for cell in (rows if named is None else named) if cell.startswith(within)]
        figures = figures.only(np.array([rows[cell] for cell in cells], np.intp))
        listed = named is not None
        if crowded and not listed:
            note = (
                f"Only the {_MOST_OPENED:,} fullest cells of a level were searched. "
                "Ask for one part of the map to see more of its cells."
            )
            figures = replace(figures, notes=(*figures.notes, note))
        among = 0 if listed else _STRICTER * len(cells)
        return CellCounts(cells, figures, counters.reports, False, among=among, named=listed)

    def values(self, breakdown: Breakdown) -> Values:
        """A search usually opens a few hundred cells, and shows about as many."""
        opened = min(len(ALPHABET) ** (self.asked_depth(breakdown) - 1), _MOST_OPENED)
        tested = len(ALPHABET) * opened
        return Values(
            max(len(breakdown.candidates or ()), tested // 8), 60, Cost(1e-5, 600) * tested
        )

    def expect(self, population: Weighted | None, candidates: int | None) -> Expected:
        if population is None:
            crowd = Crowd.zipf(candidates or min(_USUAL_CELLS, len(ALPHABET) ** self.depth))
            spread = "whose shares follow Zipf's law"
        else:
            weights: dict[bytes, float] = defaultdict(float)
            for value, weight in zip(*population, strict=True):
                weights[self.domain.encode(value)] += weight
            crowd = Crowd.of(np.array([*weights.values()], np.float64), candidates or len(weights))
            spread = "spread as in the population"
        sentence = f"They assume that people are in {crowd.candidates:,} cells, {spread}."
        return Expected(crowd, 1 / crowd.candidates, sentence)

    def tested(self, candidates: int) -> int:
        """A search usually opens about a tenth of the cells that hold anyone."""
        cells = len(ALPHABET) * min(max(candidates // 10, 1), _MOST_OPENED)
        return _STRICTER * min(cells, int(len(ALPHABET) ** self.depth))

    def probes(self) -> list[object]:
        return [(48.86, 2.35), (-33.87, 151.21), (90, 180), (91, 0)]

    def example(self) -> list[float]:
        return [48.86, 2.35]

    @property
    def columns(self) -> Sequence[str]:
        return "latitude", "longitude"

    def read(self, cells: PopulationCells) -> list[tuple[float, ...]]:
        points = []
        for index, record in enumerate(cells.records()):
            point = tuple(map(_degrees, record)) if any(record) else ()
            if point and not self.domain.accepts(point):
                raise cells.error(index, "is no latitude and longitude in decimal degrees")
            points.append(point)
        return points

    def add_truth(
        self, part: dict[str, Any], values: Sequence[object], holders: Indexes, breakdown: Breakdown
    ) -> None:
        depth = self.asked_depth(breakdown)
        truth: Counter[str] = Counter()
        for value, count in zip(values, holders.tolist(), strict=True):
            truth["".join(self.domain.path(value)[:depth])] += count
        for row in part["estimates"]:
            row["true"] = truth[row["value"]]


def _descend(
    counters: TreeCounters, depth: int, within: tuple[str, ...], named: Sequence[str]
) -> tuple[list[str], Frequencies, bool]:
    """The last level's cells and their figures, and whether more stood out than could be opened."""
    opened, crowded = [""], False
    # The named cells' ancestors. Each level's come from the one below, where there are fewer.
    on_level = {depth: named}
    for length in range(depth - 1, 0, -1):
        on_level[length] = list(dict.fromkeys([cell[:length] for cell in on_level[length + 1]]))
    for length in range(1, depth + 1):
        parts = [parent + character for parent in opened for character in ALPHABET]
        cells = list(dict.fromkeys(chain(parts, on_level[length])))
        found = counters.level(length, encoded(map(tuple, cells)))
        standing = np.flatnonzero(chances_if_absent(found) < _OPENED)
        fullest = [cells[place] for place in standing[np.argsort(-found.unbiased[standing])]]
        inside = [cell for cell in fullest if cell.startswith(within)]
        crowded |= len(inside) > _MOST_OPENED and length < depth
        on_the_way = [cell[:length] for cell in within if len(cell) >= length]
        opened = list(dict.fromkeys(chain(on_the_way, inside, fullest)))[:_MOST_OPENED]
    return cells, found, crowded


def _degrees(cell: str) -> float:
    """A coordinate is under 1,000, so a comma in it can only be a decimal one."""
    try:
        return float(cell.replace(",", ".").replace("−", "-").removesuffix("°"))
    except ValueError:
        return math.nan
