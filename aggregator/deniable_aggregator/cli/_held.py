"""Holding a command's results back until it has succeeded, so that no part passes for the whole."""

import io
import os
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import IO

import click

_IN_MEMORY_BYTES = 16 * 2**20
_NOT_UTF_8 = b"\xff"


@contextmanager
def held_output(pipes_too: bool) -> Iterator[None]:
    """Standard output gets nothing if the block fails. A terminal is never kept waiting."""
    if sys.stdout.isatty() or not (pipes_too or _file_size() is not None):
        yield
        return
    held = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115 (`text` closes it)
    with io.TextIOWrapper(held, "utf-8", "backslashreplace", write_through=True) as text:
        try:
            with redirect_stdout(text):
                yield
        except (SystemExit, click.exceptions.Exit):  # a status that goes with its results
            _release(held)
            raise
        _release(held)


def _release(held: IO[bytes]) -> None:
    """An empty file gets its true first byte last, so what a kill leaves is not valid text."""
    was_empty = _file_size() == 0
    held.seek(0)
    first = held.read(1) if was_empty and _can_rewrite_start() else b""
    try:
        sys.stdout.buffer.write(_NOT_UTF_8 * len(first))
        # Where standard output is unbuffered, a write may take only part of its bytes.
        while unwritten := held.read(2**20):
            while unwritten:
                unwritten = unwritten[sys.stdout.buffer.write(unwritten) :]
        sys.stdout.buffer.flush()
        if first:
            os.pwrite(sys.stdout.fileno(), first, 0)
    except BaseException:
        if was_empty:
            os.ftruncate(sys.stdout.fileno(), 0)
            # Or else Python would write what is still buffered as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise


def _can_rewrite_start() -> bool:
    """A file that was opened with `>>` takes every write at its end."""
    if sys.platform == "win32":
        return False
    import fcntl

    appends = fcntl.fcntl(sys.stdout.fileno(), fcntl.F_GETFL) & os.O_APPEND
    return not appends and sys.stdout.buffer.tell() == 0


def _file_size() -> int | None:
    """That of standard output, if it is a file."""
    try:
        status = os.fstat(sys.stdout.fileno())
    except OSError:
        return None
    return status.st_size if stat.S_ISREG(status.st_mode) else None
