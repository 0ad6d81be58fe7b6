"""The digests of the uploads that have been taken.

Digests are random, so in an index each would dirty a page of its own. A day's newest digests are
therefore written in one row a batch, and looked up in memory. When there are enough, they are
written once more as a *run*, which never changes. A filter in memory says which runs to read. That
is sound because no other process writes.
"""

import datetime
import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, groupby

import numpy as np

from deniable_aggregator.storage import checksums
from deniable_aggregator.storage.sqlite.filters import RUN_DIGESTS, Filters
from deniable_aggregator.storage.store import DIGEST_BYTES, Digests, Unreadable

# A run is cut into parts by one byte of the digest, and a lookup reads one part.
_PARTS, _PART_BYTE = 32, 7
ALL = "the list of the uploads that were taken"
_ROW = "CAST(coalesce(data, '') AS BLOB), checksum"


def cut(data: bytes) -> list[bytes]:
    return [data[start : start + DIGEST_BYTES] for start in range(0, len(data), DIGEST_BYTES)]


def ordinal(day: str) -> int:
    return datetime.date.fromisoformat(day).toordinal()


def _day(ordinal: int | None) -> str:
    """Damage can leave any number here."""
    return str(datetime.date.fromordinal(min(max(1, ordinal or 0), datetime.date.max.toordinal())))


def _identity(day: str, run: int, part: int) -> int:
    return (ordinal(day) << 32) + run * _PARTS + part


def _is_whole(label: object, data: bytes, checksum: object) -> bool:
    return checksums.crc(str(label), data) == checksum


def _holds(data: bytes, digest: bytes) -> bool:
    at = data.find(digest)
    while at > 0 and at % DIGEST_BYTES:
        at = data.find(digest, at + 1)
    return at >= 0


def _read_new(db: sqlite3.Connection) -> Iterator[tuple[str, bytes | None]]:
    """The day and the digests of each new row. Those of a damaged one are None."""
    rows = db.execute(f"SELECT CAST(day AS INTEGER), {_ROW} FROM new_digests").fetchall()
    for day, data, checksum in rows:
        if _is_whole(day, data, checksum):
            yield _day(day), data
        else:  # it may be the day that is damaged
            days = (it for it in _possible_days(db) if _is_whole(it, data, checksum))
            yield _day(next(days, day)), None


def _possible_days(db: sqlite3.Connection) -> set[int]:
    """A digest is kept with its series' day, or with one up to two months later."""
    query = "SELECT DISTINCT julianday(day) - julianday('0001-01-01') + 1 FROM series"
    return {int(day) + later for (day,) in db.execute(query) if day for later in range(62)}


def _read_runs(db: sqlite3.Connection) -> Iterator[tuple[str, list[bytes | None]]]:
    """The day and the parts of each run, in order. A part that is damaged or missing is None."""
    rows = db.execute(f"SELECT id, {_ROW} FROM digests ORDER BY id")
    runs: dict[str, int] = defaultdict(int)
    whole, explained = (row for row in rows if _is_whole(*row)), 0
    for number, group in groupby(whole, lambda row: row[0] // _PARTS):
        parts = {identity % _PARTS: data for identity, data, _ in group}
        day, run = _day(number * _PARTS >> 32), number % (2**32 // _PARTS)
        for _ in range(runs[day], run):
            yield day, [None] * _PARTS
        yield day, [parts.get(part) for part in range(_PARTS)]
        explained += _PARTS * (run + 1 - runs[day])
        runs[day] = run + 1
    if db.execute("SELECT count(*) FROM digests").fetchone()[0] > explained:
        raise Unreadable(ALL)


def export(db: sqlite3.Connection) -> Iterator[Digests | Unreadable]:
    runs = ((day, part) for day, parts in _read_runs(db) for part in parts)
    for day, data in chain(_read_new(db), runs):
        yield checksums.damaged_digests(day) if data is None else Digests(day, data)


@dataclass
class _Day:
    new: set[bytes] = field(default_factory=set)
    filters: Filters = field(default_factory=Filters)
    damaged: set[int] = field(default_factory=set)  # the parts that cannot be looked up


class DigestIndex:
    """What the store's digests were when this was made, and all that it has written since.

    After a write that may or may not have taken effect, make a new one.
    """

    def __init__(self, db: sqlite3.Connection) -> None:
        self._days: dict[str, _Day] = defaultdict(_Day)
        # No checksum shows that a row has vanished.
        for table in ("new_digests", "digests"):
            if db.execute(f"PRAGMA quick_check({table})").fetchall() != [("ok",)]:
                raise Unreadable(ALL)
        for day, data in _read_new(db):
            self._days[day].new.update(cut(data or b""))
            self._days[day].damaged.update(range(_PARTS) if data is None else ())
        for day, parts in _read_runs(db):
            self._days[day].filters.add_run(b"".join(filter(None, parts)))
            self._days[day].damaged.update(at for at, part in enumerate(parts) if part is None)
        for each in self._days.values():
            each.filters.join()

    def days(self) -> list[str]:
        return sorted(self._days)

    def look_up(
        self, db: sqlite3.Connection, day: str, digests: Sequence[bytes]
    ) -> list[bool | None]:
        """Whether each is new, or None where damage hides that."""
        if (kept := self._days.get(day)) is None:
            return [True] * len(digests)
        found: list[bool | None] = [digest not in kept.new for digest in digests]
        if matches := [*kept.filters.matches(b"".join(digests))]:
            wanted = [_identity(day, run, digests[at][_PART_BYTE] % _PARTS) for at, run in matches]
            query = f"SELECT id, {_ROW} FROM digests WHERE id IN (SELECT value FROM json_each(?))"
            rows = db.execute(query, [json.dumps(wanted)])
            parts = {row[0]: row[1] for row in rows if _is_whole(*row)}
            for (at, _), identity in zip(matches, wanted, strict=True):
                if identity not in parts:
                    found[at] = found[at] and None
                elif _holds(parts[identity], digests[at]):
                    found[at] = False
        for at, digest in enumerate(digests if kept.damaged else ()):
            if digest[_PART_BYTE] % _PARTS in kept.damaged:
                found[at] = found[at] and None
        return found

    def note(self, day: str, digests: Collection[bytes]) -> None:
        """These have been written to `new_digests`."""
        self._days[day].new.update(digests)

    def due(self) -> list[str]:
        """The days whose new digests are enough for a run."""
        return [
            day
            for day, kept in self._days.items()
            if len(kept.new) >= RUN_DIGESTS and len(kept.damaged) < _PARTS
        ]

    def settle(self, db: sqlite3.Connection, day: str) -> None:
        """Turn a day's new digests into a run, in a transaction of its own."""
        kept = self._days[day]
        data = b"".join(kept.new)
        with db:
            db.execute("BEGIN IMMEDIATE")
            db.execute("DELETE FROM new_digests WHERE day = ?", [ordinal(day)])
            _write_run(db, day, kept.filters.runs, data)
        kept.filters.add_run(data)
        kept.filters.join()
        kept.new = set()

    def forget(self, before: str) -> None:
        for day in [day for day in self._days if day < before]:
            del self._days[day]


def _write_run(db: sqlite3.Connection, day: str, run: int, data: bytes) -> None:
    digests = np.frombuffer(data, np.uint8).reshape(-1, DIGEST_BYTES)
    parts = digests[:, _PART_BYTE] % _PARTS
    ordered = digests[np.argsort(parts, kind="stable")].tobytes()
    ends = (DIGEST_BYTES * np.bincount(parts, minlength=_PARTS).cumsum()).tolist()
    values: list[object] = []
    for part, (start, end) in enumerate(zip([0, *ends], ends, strict=False)):
        identity, piece = _identity(day, run, part), ordered[start:end]
        values += (identity, piece, checksums.crc(str(identity), piece))
    db.execute(f"INSERT OR REPLACE INTO digests VALUES {', '.join(['(?, ?, ?)'] * _PARTS)}", values)


def load(db: sqlite3.Connection, part: Digests) -> None:
    """Add digests to a store that has no `DigestIndex` yet, within the caller's transaction."""
    number, size = ordinal(part.day), RUN_DIGESTS * DIGEST_BYTES
    rows = db.execute("SELECT data FROM new_digests WHERE day = ?", [number]).fetchall()
    data = b"".join([*(each for (each,) in rows), part.data])
    db.execute("DELETE FROM new_digests WHERE day = ?", [number])
    query = "SELECT max(id) FROM digests WHERE id >= ?1 << 32 AND id < ?1 + 1 << 32"
    [(last,)] = db.execute(query, [number])
    first = 0 if last is None else last % 2**32 // _PARTS + 1
    for run in range(len(data) // size):
        _write_run(db, part.day, first + run, data[run * size : (run + 1) * size])
    if rest := data[len(data) // size * size :]:
        row = (number, rest, checksums.crc(str(number), rest))
        db.execute("INSERT INTO new_digests VALUES (?, ?, ?)", row)
