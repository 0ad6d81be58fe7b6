"""`hierarchy`: the candidates at one level, and the rest of each node above them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import msgspec
import numpy as np

from deniable_aggregator.mechanisms.tree.sums import declared_outline, encoded
from deniable_aggregator.model.answers import Part
from deniable_aggregator.model.breakdown import Breakdown, Candidate, QueryError, clean_candidates
from deniable_aggregator.model.frequencies import Frequencies, Indexes
from deniable_aggregator.model.planning import Draft, names
from deniable_aggregator.statistics.branches import generations, last_level
from deniable_aggregator.statistics.counts import Counts
from deniable_aggregator.statistics.crowd import Crowd
from deniable_aggregator.statistics.outline import NodePath, Outline, count_nodes, listed_path
from deniable_aggregator.statistics.top_down import Generation, consistent
from deniable_aggregator.types.base import Values
from deniable_aggregator.types.jobs import (
    Expected,
    PopulationCells,
    Publishable,
    Weighted,
)
from deniable_aggregator.types.paths import PathType, TreeCounters
from deniable_shared.domains.base import OTHER
from deniable_shared.domains.hierarchy import Hierarchy
from deniable_shared.text import normalize, quote, suggest

_USUAL_CANDIDATES = 1000


@dataclass(frozen=True, kw_only=True)
class LevelCounts(Counts):
    levels: Sequence[str]  # what each name of a row's path is

    def present(self, chosen: Indexes) -> Part:
        return msgspec.structs.replace(super().present(chosen), levels=list(self.levels))


class HierarchyType(PathType[Hierarchy], Publishable[Hierarchy]):
    plural = "hierarchies"
    releases = ("counts",)
    draft_options = ("levels",), ("values",)
    implied_by = "levels"
    # A query measures the same candidates in each of its periods and segments.
    _outlined: tuple[object, Outline] | None = None
    _counted: tuple[object, int, Values] | None = None

    @property
    def candidates(self) -> Literal["needed"]:
        return "needed"

    @property
    def levels(self) -> Sequence[str]:
        return self.domain.levels

    def asked_depth(self, breakdown: Breakdown) -> int:
        for name in breakdown.where or ():
            if name not in self.levels:
                hint = suggest(name, self.domain.levels)
                raise QueryError(f"{self.metric.name} has no level {quote(name)}; {hint}")
        least = max(map(self._depth_of, breakdown.where or ()), default=1)
        depth = least if breakdown.level is None else self._depth_of(breakdown.level)
        if depth < least:
            name = self.levels[least - 1]
            raise QueryError(f"where names a {name}, so level must be {name} or one below it")
        return depth

    def _outline(self, candidates: Sequence[Candidate] | None, depth: int) -> Outline:
        if not candidates:
            raise QueryError(
                f"{self.metric.name} is a hierarchy, so it needs candidates: pass some paths, "
                "or name a candidates file in the manifest"
            )
        kept = self._outlined
        if not kept or kept[0] is not candidates or kept[1].depth != depth:
            kept = self._outlined = candidates, Outline([*map(listed_path, candidates)], depth)
        return kept[1]

    def check(self, kinds: Sequence[Self], breakdown: Breakdown) -> None:
        """It goes no deeper than `where` does, since the query may yet be refused for its size."""
        self.asked_depth(breakdown)
        if breakdown.where or not breakdown.candidates:
            depth = self.asked_depth(replace(breakdown, level=None))
            self._branch(self._outline(breakdown.candidates, depth).rows(), breakdown)

    def _rows(self, counters: TreeCounters, depth: int, breakdown: Breakdown) -> Counts:
        """The whole tree is fitted before `where` applies, so a row has one count in any branch."""
        outline, reports = self._outline(breakdown.candidates, depth), counters.reports
        found = [counters.level(it, encoded(outline.nodes[it])) for it in range(1, depth + 1)]
        tree = generations(outline, found, reports, counters.levels)
        labels, figures = last_level(outline, tree, reports)
        kept = self._branch(labels, breakdown)
        return LevelCounts(
            [list(labels[row]) for row in kept],
            figures.only(np.array(kept, np.intp)),
            reports,
            complete=not breakdown.where,
            levels=self.levels[:depth],
        )

    def _branch(self, labels: Sequence[NodePath], breakdown: Breakdown) -> Sequence[int]:
        kept: Sequence[int] = range(len(labels))
        for place, level in enumerate(self.levels):
            if (given := (breakdown.where or {}).get(level)) is None:
                continue
            wanted = {normalize(str(name)) for name in given}
            if not wanted:
                raise QueryError(f"where gives no value for {level}")
            known = dict.fromkeys(labels[row][place] for row in kept)
            if unknown := wanted.difference(known):
                hint = suggest(min(unknown), list(known)[:10_000])
                raise QueryError(f"no candidate has the {level} {quote(min(unknown))}; {hint}")
            kept = [row for row in kept if labels[row][place] in wanted]
        return kept

    def values(self, breakdown: Breakdown) -> Values:
        """Every node down to the level is measured, and each but the deepest has a rest."""
        if not breakdown.candidates:
            return Values.of(())
        candidates, depth, kept = breakdown.candidates, self.asked_depth(breakdown), self._counted
        if not kept or kept[0] is not candidates or kept[1] != depth:
            paths = [*map(listed_path, candidates)]
            sample = Values.of([path[:depth] for path in paths[:: 1 + len(paths) // 1000]])
            nodes = count_nodes(paths, depth)
            values = sample._replace(number=sum(nodes[1:]) + sum(nodes[:-1]))
            kept = self._counted = candidates, depth, values
        return kept[2]

    def labels(self, candidates: Sequence[Candidate] | None) -> Sequence[object]:
        outline = declared_outline(candidates or (), self.depth)
        return [
            list(path)
            for depth in range(1, outline.depth + 1)
            for path in (*outline.nodes[depth], *outline.rests(depth))
        ]

    def released(self, found: Frequencies, reports: int, labels: Sequence[Any]) -> Part:
        """Every level at once, in whole numbers that add up from the top down."""
        outline, tree, start = declared_outline(labels, self.depth), [], 0
        for depth in range(1, outline.depth + 1):
            middle = start + len(outline.nodes[depth])
            end = middle + len(outline.nodes[depth - 1])
            blocks = np.arange(start, middle), np.arange(middle, end)
            tree.append(Generation(*(found.only(block) for block in blocks)))
            start = end
        fitted = consistent(outline, tree, reports, whole=True)
        whole = np.concatenate([block for generation in fitted for block in generation])
        counts = Counts(labels, replace(found, count=whole), reports, complete=False)
        part = counts.present(_family_order(labels, whole.tolist()))
        for row in part.estimates:
            row.count = int(row.count)
        return part

    @classmethod
    def drafted(cls, draft: Draft) -> dict[str, Any]:
        return {"levels": names(draft.levels or "", "level")}

    def expect(self, population: Weighted | None, candidates: int | None) -> Expected:
        if population is None:
            crowd = Crowd.zipf(candidates or _USUAL_CANDIDATES)
            spread = "whose shares follow Zipf's law"
        else:
            crowd = Crowd.of(np.array(population[1], np.float64), candidates or len(population[1]))
            spread = "spread as in the population"
        sentence = (
            f"They are for the last level, and assume {crowd.candidates:,} paths, {spread}. "
            "A higher level has about the same error."
        )
        return Expected(crowd, 1 / crowd.candidates, sentence)

    def probes(self) -> list[object]:
        return [["alpha"] * self.depth, ["Ωμέγα " * 20] * self.depth, ["alpha"], "no path"]

    def example(self) -> list[str]:
        return [f"some {level}" for level in self.levels]

    @property
    def columns(self) -> Sequence[str]:
        return self.levels

    def read(self, cells: PopulationCells) -> list[NodePath]:
        return list(map(listed_path, cells.records()))

    def recorded(self, value: Any) -> list[str]:
        return list(value)

    def candidates_among(self, values: Sequence[object]) -> Sequence[Candidate]:
        return [tuple(self.domain.path(value)) for value in values]

    def add_truth(
        self, part: dict[str, Any], values: Sequence[object], holders: Indexes, breakdown: Breakdown
    ) -> None:
        depth, paths = self.asked_depth(breakdown), self.candidates_among(values)
        outline = self._outline(clean_candidates(breakdown.candidates or paths), depth)
        listed = {node for level in outline.nodes for node in level}
        truth: Counter[NodePath] = Counter()
        for path, count in zip(paths, holders.tolist(), strict=True):
            node = listed_path(clean_candidates([path])[0])[:depth]
            while node not in listed:
                node = node[:-1]
            truth[node + (OTHER,) * (depth - len(node))] += count
        for row in part["estimates"]:
            row["true"] = truth[tuple(row["value"])]


def _family_order(labels: Sequence[list[str]], counts: Sequence[float]) -> Indexes:
    """Each node before its children, the commonest first and the rest last."""
    keys: dict[NodePath, tuple[object, ...]] = {(): ()}
    for place, (label, count) in enumerate(zip(labels, counts, strict=True)):
        keys[tuple(label)] = (*keys[tuple(label[:-1])], (label[-1] == OTHER, -count, place))
    return np.array(sorted(range(len(labels)), key=lambda row: keys[tuple(labels[row])]), np.intp)
