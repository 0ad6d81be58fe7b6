"""`query` and `synthesize` against a real aggregator."""

import csv
import os
import pty
import socket
import subprocess

import pytest

from support.commands import invoke
from support.processes import COMMAND, TOKEN, Server

pytestmark = pytest.mark.slow


def query(filled, *arguments, **options):
    return invoke("query", "notes", *arguments, "--url", filled.server.url, **options)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["dark", "--group", "segment", "--interval", "week"], "Segment fr: 80,000 reports"),
        (["dark", "--segment", "fr", "--compare-segment", "en"], "more than noise"),
        (["found"], "cert (cut)"),
        (["minutes"], "mean"),
        (["delay", "--interval", "day"], "90th percentile"),
        (["platform", "--by", "os"], "█"),
    ],
)
def test_tables_for_people(filled, arguments, expected):
    result = query(filled, *arguments)
    assert (result.returncode, result.stderr) == (0, "")
    assert expected in result.stdout
    assert "\x1b" not in result.stdout


@pytest.mark.parametrize("style", ["table", "csv", "json"])
def test_other_peoples_text_stays_text(filled, tmp_path, style):
    path = tmp_path / "candidates.txt"
    path.write_text("=1+1\n\x1b]0;title\x07\n\x9b2J\n\u202egpj\n[red]x\n", "utf-8")
    output = query(filled, "word", "--candidates", path, "--format", style).stdout
    assert all(line.isprintable() for line in output.split("\n"))
    assert "[red]x" in output
    if style == "csv":
        rows = list(csv.DictReader(output.splitlines()))
        assert "'=1+1" in [row["value"] for row in rows]
        assert all(float(row["low"]) < float(row["high"]) for row in rows)


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_it_asks_not_to(filled, no_color, coloured):
    ours, theirs = pty.openpty()
    subprocess.run(
        [*COMMAND, "query", "notes", "word", "--url", filled.server.url],
        env={**os.environ, "DENIABLE_TOKEN": TOKEN, "NO_COLOR": no_color},
        stdout=theirs,
        check=True,
    )
    assert (b"\x1b[" in os.read(ours, 65536)) is coloured
    os.close(ours)
    os.close(theirs)


def test_synthesize_writes_rows_and_stops_quietly_when_the_pipe_closes(filled):
    process = subprocess.Popen(
        [
            *COMMAND,
            "synthesize",
            "notes",
            "platform",
            "--rows",
            "1000000",
            "--url",
            filled.server.url,
        ],
        env={**os.environ, "DENIABLE_TOKEN": TOKEN},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    )
    lines = [process.stdout.readline() for _ in range(100)]
    process.stdout.close()
    assert all(line.startswith("Note: ") for line in process.stderr)
    process.wait()
    assert lines[0] == "browser,os\n"
    assert {"Firefox,Linux\n", "'=1+1,macOS\n"} <= set(lines)


def test_a_wrong_token_and_a_server_that_is_down_name_their_fix(filled):
    refused = query(filled, "dark", env={"DENIABLE_TOKEN": "wrong"})
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "set DENIABLE_TOKEN" in refused.stderr
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        down = invoke(
            "query", "notes", "dark", "--url", f"http://127.0.0.1:{ours.getsockname()[1]}"
        )
    assert (down.returncode, down.stderr.count("\n")) == (1, 1)
    assert "deniable serve" in down.stderr


def test_the_command_finds_the_embedded_aggregators_own_token(filled, tmp_path):
    env = {"DENIABLE_TOKEN": "", "XDG_DATA_HOME": str(tmp_path), "HOME": str(tmp_path)}
    with Server(filled.manifest, env=env) as server:
        assert (
            "No reports yet"
            in invoke("query", "notes", "dark", "--url", server.url, env=env).stdout
        )
