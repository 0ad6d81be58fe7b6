"""What is particular to the embedded store."""

import sqlite3
import stat
from contextlib import closing

import pytest

from deniable_aggregator.storage import open_store
from deniable_aggregator.storage.sqlite import database, digests
from deniable_aggregator.storage.store import StoreUnavailable
from deniable_shared.errors import InputError
from support.redis import wait_until
from support.samples import FLAG, SKETCH, assert_holds, fold_all, singles, upload


def files(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_folder_has_one_writer_at_a_time(tmp_path):
    folder = tmp_path / "a ?#%20 é"
    with closing(open_store(str(folder))) as store:
        assert store.exclusive
        for purpose in ("serve", "restore"):
            with pytest.raises(InputError, match="in use by another process"):
                open_store(str(folder), purpose)
        with closing(open_store(str(folder), "backup")) as reader:
            store.append([taken := upload(FLAG)])
            assert_holds(reader, FLAG, [taken])
    with pytest.raises(StoreUnavailable, match="closed"):
        store.ping()
    open_store(str(folder)).close()
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert stat.S_IMODE((folder / "deniable.db").stat().st_mode) == 0o600


def test_a_repeat_is_found_in_each_of_many_runs(tmp_path, monkeypatch):
    """36 runs fill four columns of filters, which are joined, and part of a fifth."""
    monkeypatch.setattr(digests, "RUN_DIGESTS", 4)
    taken = singles(FLAG, 4 * 36)

    def assert_only_new_uploads_are_taken(store):
        # An earlier release's digest is looked up too, wherever it stands among an upload's.
        retried = [upload(FLAG)._replace(earlier=(it.digest, bytes(16))) for it in taken[::2]]
        retried += [upload(FLAG)._replace(earlier=(bytes(16), it.digest)) for it in taken[1::2]]
        new = upload(FLAG)._replace(earlier=(bytes(16),))
        assert store.append([new, *taken, *retried]) == [True] + [False] * 2 * len(taken)

    with closing(open_store(str(tmp_path))) as store:
        for start in range(0, len(taken), 4):
            assert store.append(taken[start : start + 4]) == [True] * 4
        assert_only_new_uploads_are_taken(store)
    with closing(open_store(str(tmp_path))) as store:
        assert_only_new_uploads_are_taken(store)


@pytest.mark.parametrize("purpose", ["serve", "backup", "restore"])
@pytest.mark.parametrize("crashed", [False, True])
def test_a_newer_format_is_refused_untouched(tmp_path, purpose, crashed):
    made, folder = tmp_path / "made", tmp_path / "copy"
    open_store(str(made)).close()
    with closing(sqlite3.connect(made / "deniable.db")) as db:
        db.execute("PRAGMA user_version = 4")
        left = files(made)  # with the new version only in the write-ahead log
    folder.mkdir()
    for name, data in (left if crashed else files(made)).items():
        if name != "lock":
            (folder / name).write_bytes(data)
    before = files(folder)
    with pytest.raises(InputError, match=r"has format 4.*upgrade"):
        open_store(str(folder), purpose)
    index = {"deniable.db-shm": None}  # holds no data, and any reader builds it anew
    assert files(folder) | index == before | index


def test_what_is_not_a_store_is_refused_untouched(tmp_path):
    path = tmp_path / "deniable.db"
    with closing(sqlite3.connect(path)) as db:
        db.execute("CREATE TABLE theirs (x)")
    for data, cause in ((path.read_bytes(), "another program's"), (b"text" * 999, "not a store")):
        path.write_bytes(data)
        with pytest.raises(InputError, match=cause):
            open_store(str(tmp_path))
        assert files(tmp_path) == {"deniable.db": data}
    with pytest.raises(InputError, match="cannot keep a store"):
        open_store(str(path))
    with pytest.raises(InputError, match="no store at"):
        open_store(str(tmp_path / "typo"), "backup")
    assert not (tmp_path / "typo").exists()


@pytest.mark.slow
def test_folded_reports_leave_no_trace_in_any_file_of_an_open_store(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_SCRUB_SECONDS", 0.05)
    uploads = [*singles(SKETCH, 400), upload(SKETCH, 100), *singles(SKETCH, 300, "2027-01-11")]
    # Noise has so much entropy that this much of a report occurs nowhere by chance.
    traces = [each.body[at : at + 40] for each in uploads[::7] for at in (0, 80)]

    def found():
        stored = b"".join(files(tmp_path).values())
        return [trace for trace in traces if trace in stored]

    with closing(open_store(str(tmp_path))) as store:
        for each in uploads:
            store.append([each])
    assert len(found()) == len(traces)
    with closing(open_store(str(tmp_path))) as store:
        store.append([later := upload(SKETCH)])
        traces.append(later.body)
        reader = store.export()
        next(reader)  # a backup holds the write-ahead log for as long as it runs
        fold_all(store, SKETCH)
        assert found()
        reader.close()
        wal = tmp_path / "deniable.db-wal"
        wait_until(lambda: not wal.stat().st_size, "the write-ahead log is emptied")
        assert not found()
        assert_holds(store, SKETCH, [*uploads, later])
