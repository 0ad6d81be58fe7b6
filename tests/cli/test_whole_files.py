"""What a command writes is whole or absent."""

import os
import signal
import subprocess
import sys

import pytest

from deniable_aggregator.credentials.gateway_keys import add_key
from deniable_aggregator.library.remote import Aggregator, AggregatorError
from deniable_aggregator.runtime import whole_files
from deniable_aggregator.runtime.whole_files import whole_file
from support.commands import invoke
from support.service import UPLOAD, Service

linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux")
FLAGS = "".join(f'[metrics.{name}]\ntype = "boolean"\nepsilon = 1\n' for name in "ab")


@pytest.fixture(params=["unnamed", "named"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "named":
        monkeypatch.setattr(whole_files, "_unnamed", lambda *given: None)
    return tmp_path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_file_is_replaced_only_when_asked_and_only_when_whole(folder):
    with whole_file(folder / "a", 0o600) as file:
        file.write(b"first")
        assert not (folder / "a").exists()
    assert os.name != "posix" or (folder / "a").stat().st_mode & 0o777 == 0o600
    with pytest.raises(FileExistsError), whole_file(folder / "a") as file:
        file.write(b"second")
    with pytest.raises(ZeroDivisionError), whole_file(folder / "a", replace=True) as file:
        file.write(b"third" * 9999 + bytes(1 // 0))
    assert contents(folder) == {"a": b"first"}
    with whole_file(folder / "a", replace=True) as file:
        file.write(b"fourth")
    assert contents(folder) == {"a": b"fourth"}


def test_an_abandoned_partial_file_is_deleted_and_a_growing_one_is_not(folder):
    for name in (".deniable-old.partial", ".deniable-new.partial", "old.partial"):
        (folder / name).touch()
        if "old" in name:
            os.utime(folder / name, (0, 0))
    with whole_file(folder / "a"):
        pass
    assert set(contents(folder)) == {"a", ".deniable-new.partial", "old.partial"}


@linux
def test_a_killed_writer_leaves_nothing(tmp_path):
    code = """if True:
        import os, pathlib
        from deniable_aggregator.runtime.whole_files import whole_file
        with whole_file(pathlib.Path("a")) as file:
            file.write(bytes(2**20))
            os.kill(os.getpid(), 9)
    """
    if not whole_files._unnamed(tmp_path, 0o600):
        pytest.skip("this file system has no unnamed files")
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert contents(tmp_path) == {}


@pytest.mark.slow
@pytest.mark.parametrize("style", ["csv", "jsonl", "parquet"])
def test_an_export_that_fails_midway_writes_nothing(tmp_path, monkeypatch, style):
    real, asked = Aggregator.request, []

    def request(self, path, *given, **options):
        asked.append(path)
        if "/b/" in path:
            raise AggregatorError("the aggregator has gone")
        return real(self, path, *given, **options)

    with Service(tmp_path, FLAGS) as service:
        for metric in service.metrics.values():
            service.upload(metric, bytes(9), token=UPLOAD)
        monkeypatch.setattr(Aggregator, "request", request)
        done = invoke(
            "export", "notes", "--format", style, "--url", f"http://127.0.0.1:{service.port}"
        )
    assert any("/a/" in path for path in asked)
    assert (done.returncode, done.stdout) == (1, "")
    assert "has gone" in done.stderr


def with_little_room(code, room, folder, **options):
    """Run it where no file can grow past `room` bytes."""
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))\n"
    command = [sys.executable, "-B", "-c", limit + code]
    return subprocess.run(command, cwd=folder, stderr=subprocess.PIPE, text=True, **options)


def print_rows(count):
    return f"""if True:
        from deniable_aggregator.cli._held import held_output
        with held_output(pipes_too=False):
            print("row\\n" * {count}, end="")
    """


@linux
@pytest.mark.parametrize(("rows", "kept"), [(10, 40), (300, 0), (90_000, 0)])
def test_results_that_do_not_fit_leave_their_file_empty(tmp_path, rows, kept):
    with (tmp_path / "out").open("wb") as out:
        done = with_little_room(print_rows(rows), 1000, tmp_path, stdout=out)
    assert ("File too large" in done.stderr) == (not kept)
    assert (tmp_path / "out").stat().st_size == kept


@linux
@pytest.mark.parametrize("mode", ["wb", "ab"])
def test_results_reach_a_new_file_unchanged(tmp_path, mode):
    with (tmp_path / "out").open(mode) as out:
        with_little_room(print_rows(10), 1000, tmp_path, stdout=out, check=True)
    assert (tmp_path / "out").read_bytes() == b"row\n" * 10


@linux
def test_a_kill_while_results_are_copied_leaves_no_valid_text(tmp_path):
    killed_when_full = (
        "import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
    )
    with (tmp_path / "out").open("wb") as out:
        done = with_little_room(killed_when_full + print_rows(300), 1000, tmp_path, stdout=out)
    assert (done.returncode, (tmp_path / "out").stat().st_size) == (-signal.SIGXFSZ, 1000)
    with pytest.raises(UnicodeDecodeError):
        (tmp_path / "out").read_text("utf-8")


@linux
def test_a_key_that_does_not_fit_leaves_the_earlier_keys_usable(tmp_path):
    add_key(tmp_path / "keys")
    before = contents(tmp_path)
    code = """if True:
        import contextlib, pathlib
        from deniable_aggregator.credentials.gateway_keys import add_key
        with contextlib.suppress(ValueError):
            add_key(pathlib.Path("keys"))
            raise SystemExit("it fitted")
    """
    assert with_little_room(code, len(before["keys"]) + 9, tmp_path).stderr == ""
    assert contents(tmp_path) == before
