"""RAPPOR's counters as noisy sums of the strings' counts.

A *cell* is one bit of one cohort. Its reading, scaled from the cohort to all reports, is the sum
of the counts of the strings that set it, plus noise. Unlisted strings add a level that is common
to all cells, and a remainder that acts as more noise.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from deniable_aggregator.model.counters import Counters
from deniable_aggregator.model.frequencies import Floats, Indexes


@dataclass(frozen=True)
class Channel:
    """What happens to a Bloom bit on its way to us."""

    clear: float  # p*: how often a clear bit is reported as 1
    set_: float  # q*
    lasting: float  # the part of a reported bit's variance that the permanent noise causes
    repeats: float

    @classmethod
    def of(cls, f: float, p: float, q: float, repeats: float = 1) -> Self:
        flip = f / 2
        lasting = flip * (1 - flip) * (q - p) ** 2
        return cls(p + flip * (q - p), q - flip * (q - p), lasting, repeats)

    @property
    def gap(self) -> float:
        return self.set_ - self.clear

    def variance(self, share: Floats) -> Floats:
        """For each report, of the estimate of a bit that this share of the devices has set.

        A device's fresh noise averages out over its reports. Its permanent noise does not.
        """
        alone = share * self.set_ * (1 - self.set_) + (1 - share) * self.clear * (1 - self.clear)
        return (alone + (self.repeats - 1) * self.lasting) / self.gap**2


class Readings:
    """The cells of the cohorts that sent something, and which of them each candidate sets."""

    def __init__(self, counters: Counters, bits: Indexes, channel: Channel) -> None:
        """`bits` has a sorted row of bits for each candidate and each cohort with reports."""
        present = np.flatnonzero(counters.row_reports)
        width = counters.cells.shape[1]
        self.channel = channel
        self.reports = counters.reports
        self.cohorts = len(present)
        self.size = self.cohorts * width
        # How many reports each of a cohort's own stands for.
        self._cohort_scale = self.reports / counters.row_reports[present]
        self.scale = np.repeat(self._cohort_scale, width)
        ones = counters.cells[present].ravel() * self.scale
        self.values: Floats = (ones - self.reports * channel.clear) / channel.gap
        cells = bits + width * np.arange(self.cohorts)[:, None]
        # A bit that two hashes pick is set once. The repeat points past the last cell.
        cells[:, :, 1:][bits[:, :, 1:] == bits[:, :, :-1]] = self.size
        self.cells: Indexes = cells.reshape(len(bits), -1)

    def design(self) -> Any:
        """A sparse matrix with a row for each candidate, and a 1 for each cell that it sets."""
        candidates, degree = self.cells.shape
        parts = (np.ones(self.cells.size), self.cells.ravel(), degree * np.arange(candidates + 1))
        return scipy.sparse.csr_array(parts, shape=(candidates, self.size + 1))[:, :-1]

    def at_candidates(self, by_cell: Floats, repeat: float = 0) -> Floats:
        """Shaped like `cells`."""
        return np.append(by_cell, repeat)[self.cells]

    def sum_by_cell(self, by_candidate: Floats) -> Floats:
        """From an array shaped like `cells`, or a column."""
        spread = np.broadcast_to(by_candidate, self.cells.shape)
        sums = np.bincount(self.cells.ravel(), spread.ravel(), self.size + 1)
        return sums[:-1].astype(np.float64, copy=False)

    def device_noise(self, fitted: Floats) -> Floats:
        shares = np.clip(fitted / self.reports, 0, 1)
        # The floor keeps weights finite when a file's parameters leave some bits without noise.
        return np.maximum(self.reports * self.scale * self.channel.variance(shares), 1e-6)

    def noise(self, fitted: Floats) -> Floats:
        """Each reading's variance: from the devices, and from who fell in its cohort."""
        return self.device_noise(fitted) + self._sampling(fitted, self.reports, self.scale - 1)

    def _sampling(self, holders: Floats, among: Floats | int, scale: Floats) -> Floats:
        shares = np.clip(holders / np.maximum(among, 1), 0, 1)
        return self.channel.repeats * scale * among * shares * (1 - shares)

    def without_own_sampling(
        self, variance: Floats, counts: Floats, fitted: Floats, weights: Floats
    ) -> Floats:
        """Correct the variances of estimates that took all cells' noise to be independent.

        A string that chance made commoner in one cohort is rarer in the others. So its own
        spread over the cohorts cancels, as far as they are weighted by their sizes.
        """
        parts = self.at_candidates(weights)
        parts /= parts.sum(axis=1, keepdims=True)
        own = np.clip(counts, 0, self.reports)[:, None]
        cell_totals, scale = self.at_candidates(fitted), self.at_candidates(self.scale - 1)
        assumed = self._sampling(cell_totals, self.reports, scale)
        others = self._sampling(cell_totals - own, self.reports - own, scale)
        by_cohort = parts.reshape(len(parts), self.cohorts, -1).sum(axis=2)
        uneven = self._sampling(own[:, 0], self.reports, by_cohort**2 @ self._cohort_scale - 1)
        corrected = variance - (parts**2 * (assumed - others)).sum(axis=1) + uneven
        least = (parts**2 * self.at_candidates(self.device_noise(fitted))).sum(axis=1)
        return np.maximum(corrected, least)  # type: ignore[no-any-return]
