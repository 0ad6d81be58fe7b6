"""Which runs of a day's digests may hold a digest: a Bloom filter for each run, in memory.

The filters are laid side by side, so that one row of bytes holds the same bit of every run. A
lookup then reads a few rows, however many runs there are.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from deniable_aggregator.storage.store import DIGEST_BYTES

# With these, a filter takes 33 bits a digest, and wrongly matches one digest in four million. So
# even among hundreds of runs, most batches read nothing from the disk.
RUN_DIGESTS = 64_000
_BITS = 2**21
_PROBES = 16
# A digest is already a hash, so two parts of it give every probe (Kirsch and Mitzenmacher, 2006).
_HASHES = np.dtype({"names": ["start", "step"], "formats": ["<u4"] * 2, "itemsize": DIGEST_BYTES})


def _rows(digests: bytes) -> Iterator[NDArray[np.intp]]:
    """For each probe, the row of each digest."""
    hashes = np.frombuffer(digests, _HASHES)
    rows, steps = hashes["start"].astype(np.intp), hashes["step"].astype(np.intp) | 1
    for _ in range(_PROBES):
        rows += steps
        yield rows & _BITS - 1


class Filters:
    def __init__(self) -> None:
        self.runs = 0
        self._joined = np.zeros((_BITS, 0), np.uint8)
        # Eight runs each. A column is much quicker to fill on its own.
        self._columns: list[NDArray[np.uint8]] = []

    def add_run(self, digests: bytes) -> None:
        if self.runs % 8 == 0:
            self._columns.append(np.zeros((_BITS, 1), np.uint8))
        bits = np.zeros(_BITS, np.uint8)
        bits[np.concatenate([*_rows(digests)])] = 1 << self.runs % 8
        self._columns[-1] |= bits[:, None]
        self.runs += 1

    def join(self) -> None:
        """Lay the full columns side by side."""
        if len(self._columns) > 1:
            self._joined = np.hstack([self._joined, *self._columns[:-1]])
            del self._columns[:-1]

    def matches(self, digests: bytes) -> Iterator[tuple[int, int]]:
        """Each place among `digests` with each run that may hold the digest there."""
        first = 0
        for table in (it for it in (self._joined, *self._columns) if it.size):
            runs = 8 * table.shape[1]
            for bit in _hits(table, digests):
                yield bit // runs, first + bit % runs
            first += runs


def _hits(table: NDArray[np.uint8], digests: bytes) -> list[int]:
    """The bits that every probe finds, counting through one row for each digest.

    NumPy lets go of the interpreter's lock for over 500 items, and a busy event loop is slow to
    give it back. So a row is one item, and the bits are combined as one of Python's integers.
    """
    items, hits = table.view(f"V{table.shape[1]}")[:, 0], -1
    for rows in _rows(digests):
        if not (hits := hits & int.from_bytes(items[rows].tobytes(), "little")):
            return []
    found = np.frombuffer(hits.to_bytes(len(rows) * table.shape[1], "little"), np.uint8)
    return np.unpackbits(found, bitorder="little").nonzero()[0].tolist()
