"""Appending a batch of uploads in one statement.

Each statement lets go of the interpreter's lock several times, and a busy event loop is slow to
give it back. So a trigger does all of a batch's work.
"""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from deniable_aggregator.storage import checksums
from deniable_aggregator.storage.runs import runs
from deniable_aggregator.storage.sqlite import room
from deniable_aggregator.storage.sqlite.database import Database
from deniable_aggregator.storage.sqlite.digests import ALL, DigestIndex, ordinal
from deniable_aggregator.storage.sqlite.errors import (
    code_of,
    is_corruption,
    is_failed_write,
    is_want_of_room,
)
from deniable_aggregator.storage.store import (
    DIGEST_BYTES,
    Series,
    StoreUnavailable,
    Unreadable,
    Upload,
)
from deniable_shared.errors import InputError

# With less room than this, the store is as good as full.
_LITTLE_ROOM = 2**16


def _item(number: int) -> str:
    return f"json_extract(value, '$[{number}]')"


# `digests` and `entries` are JSON lists. Each item has the start and the length of its bytes in
# `data`, their checksum and their day. An entry also has its series' name.
_BYTES = f"substr(new.data, {_item(0)}, {_item(1)})"
_SET_UP = f"""
CREATE TEMP VIEW IF NOT EXISTS arrivals (digests, entries, data) AS VALUES (NULL, NULL, NULL);
CREATE TEMP TRIGGER IF NOT EXISTS arrive INSTEAD OF INSERT ON arrivals BEGIN
    INSERT INTO new_digests SELECT {_item(3)}, {_BYTES}, {_item(2)} FROM json_each(new.digests);
    INSERT INTO series (name, day, size)
        SELECT {_item(4)}, {_item(3)}, {_item(1)} FROM json_each(new.entries) WHERE true
        ON CONFLICT (name) DO UPDATE SET size = size + excluded.size;
    INSERT INTO log (series, body, checksum)
        SELECT (SELECT series.id FROM series WHERE name = {_item(4)}), {_BYTES}, {_item(2)}
        FROM json_each(new.entries);
END;
"""


class Arrivals:
    """The way of uploads into a store, and the digests that it keeps in memory."""

    def __init__(self, database: Database) -> None:
        self._db = database
        self._index: DigestIndex | None = None  # used under the writer's lock
        self._unreadable = False  # the digests as a whole
        self._refused_bytes = 0  # of the last batch, if there was no room for it

    def prove(self) -> None:
        try:
            with self._db.writing(durable=True) as db:
                with suppress(Unreadable):  # which the first upload and the patrol will say
                    self._digests(db)
                _rehearse(db)
        except (StoreUnavailable, sqlite3.IntegrityError) as error:
            # A full store must start, since retention is what makes room in it.
            if is_want_of_room(error):
                self._db.warnings.append(f"uploads are refused until this passes: {error}")
                return
            fix = "let this user write to the folder and its files"
            if code_of(error) != sqlite3.SQLITE_READONLY:
                fix = "restore a backup into an empty folder"
            raise InputError(f"the store refused a trial upload ({error}); {fix}") from None

    def _digests(self, db: sqlite3.Connection) -> DigestIndex:
        if self._unreadable:
            raise Unreadable(ALL)
        if self._index is None:
            db.executescript(_SET_UP)
            try:
                self._index = DigestIndex(db)
            except (sqlite3.DatabaseError, Unreadable) as error:
                if not (isinstance(error, Unreadable) or is_corruption(error)):
                    raise
                self._unreadable = True
                raise Unreadable(ALL) from error
        return self._index

    def append(self, uploads: Sequence[Upload]) -> list[bool | None]:
        with self._db.writing(durable=True, leaving=room.UPLOADS) as db:
            try:
                fresh = _append(db, self._digests(db), uploads)
            except BaseException as error:
                if is_want_of_room(error):
                    self._refused_bytes = sum(len(upload.body) for upload in uploads)
                if not is_failed_write(error):
                    self._index = None
                raise
        self._refused_bytes = 0
        return fresh

    def days(self) -> list[str]:
        with self._db.locked() as db:
            return self._digests(db).days()

    def forget(self, before: str) -> None:
        with self._db.locked() as db:
            self._digests(db).forget(before)

    def is_full(self) -> bool:
        return self._db.room_for_uploads() < _LITTLE_ROOM + self._refused_bytes


def _append(
    db: sqlite3.Connection, index: DigestIndex, uploads: Sequence[Upload]
) -> list[bool | None]:
    for day in index.due():
        index.settle(db, day)
    fresh: list[bool | None] = [True] * len(uploads)
    by_day: dict[str, list[int]] = {}
    earlier: dict[str, list[tuple[int, bytes]]] = {}
    for place, upload in enumerate(uploads):
        by_day.setdefault(upload.digest_day, []).append(place)
        for digest in upload.earlier:
            earlier.setdefault(upload.series.day, []).append((place, digest[:DIGEST_BYTES]))
    for day, pairs in earlier.items():
        found = index.look_up(db, day, [digest for _, digest in pairs])
        for (place, _), is_new in zip(pairs, found, strict=True):
            if not is_new and fresh[place] is not False:  # a sure repeat outweighs a doubt
                fresh[place] = is_new
    new: dict[str, set[bytes]] = {}
    for day, places in by_day.items():
        digests = [uploads[place].digest[:DIGEST_BYTES] for place in places]
        for place, digest, is_new in zip(
            places, digests, index.look_up(db, day, digests), strict=True
        ):
            fresh[place] = digest not in new.get(day, ()) and is_new and fresh[place]
            if fresh[place]:
                new.setdefault(day, set()).add(digest)
    if new:
        _insert(db, new, uploads, [place for place, is_new in enumerate(fresh) if is_new])
    for day, taken in new.items():
        index.note(day, taken)
    return fresh


def _rehearse(db: sqlite3.Connection) -> None:
    """Append an upload and take it back, in a transaction that reaches the disk."""
    with db:
        db.executescript("BEGIN IMMEDIATE; SAVEPOINT trial")
        trial = Upload(Series("", "", "", ""), b"", b"trial")
        _insert(db, {"0001-01-01": [bytes(DIGEST_BYTES)]}, [trial], [0])
        db.execute("ROLLBACK TO trial")
        db.execute(f"PRAGMA user_version = {db.execute('PRAGMA user_version').fetchone()[0]}")


def _insert(
    db: sqlite3.Connection,
    digests: Mapping[str, Collection[bytes]],
    uploads: Sequence[Upload],
    places: Sequence[int],
) -> None:
    data = bytearray()

    def item(label: str, pieces: Collection[bytes], *rest: object) -> tuple[object, ...]:
        start, joined = len(data) + 1, b"".join(pieces)
        data.extend(joined)
        return start, len(joined), checksums.crc(label, joined), *rest

    days = [item(str(ordinal(day)), each, ordinal(day)) for day, each in digests.items()]
    entries = [
        item(run.series.name, run.bodies, run.series.day, run.series.name)
        for run in runs(uploads, places)
    ]
    db.execute(
        "INSERT INTO arrivals VALUES (?, ?, ?)", (json.dumps(days), json.dumps(entries), data)
    )
