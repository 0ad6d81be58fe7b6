"""A yes remembers what it covered, and the question is asked only of a person."""

import io
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.sdk.support import LONG, boolean, digit, table

BOTH = ("flag", True), ("new", True)


def agree(device):
    with device.client(consent=None) as client:
        assert client.set_consent(True)


def sent(collector):
    return sorted(seen.metric for seen in collector.seen)


def test_a_larger_manifest_makes_a_yes_outdated_and_only_ask_again_silences_it(device, collector):
    agree(device)
    assert not device.run().outdated
    device.install("[consent]\nask_again = false\n", boolean(), boolean("new"))
    status = device.run(*BOTH)
    assert (status.consent, status.outdated, sent(collector)) == ("on", True, ["flag", "new"])
    assert "asks for more" in str(status)
    assert device.run().outdated  # running is not agreeing


@pytest.mark.parametrize("elsewhere", [False, True])
def test_with_ask_again_what_is_new_or_dearer_waits_for_a_new_yes(device, collector, elsewhere):
    device.install(boolean(), boolean("dearer"))
    agree(device)
    device.install(boolean(), boolean("dearer", 2, idle="false"), boolean("new"))
    client = device.client(consent=None)
    for name in ("flag", "dearer", "new"):
        client.record(name, True)
    assert client.flush(LONG)
    status = client.status()
    assert (sent(collector), status.waiting, status.epsilon_today) == (["flag"], (), 1)
    assert (status.dropped, status.metrics["new"].reports_left) == ({"awaiting_consent": 2}, 0)
    assert (device.client() if elsewhere else client).set_consent(True)
    assert not client.status().outdated
    client.record("new", True)
    assert client.flush(LONG)
    assert (sent(collector), client.status().epsilon_today) == (["flag", "new"], 4)


def test_what_a_withheld_metric_spent_today_leaves_the_others_their_budget(device, collector):
    device.install(boolean(), boolean("dearer"))
    agree(device)
    device.run(("dearer", True))
    device.install(boolean(), boolean("dearer", 2))
    assert (device.run(("flag", True)).dropped, sent(collector)) == ({}, ["dearer", "flag"])


def test_a_running_app_keeps_to_a_later_yes_to_less(device, collector):
    device.install(boolean(), boolean("new"))
    agree(device)
    running = device.client(consent=None)
    assert running.flush(LONG)
    device.install(boolean())
    agree(device)  # in an older copy of the app
    for name, value in BOTH:
        running.record(name, value)
    assert running.flush(LONG)
    status = running.status()
    assert (sent(collector), status.outdated) == (["flag"], True)
    assert status.dropped == {"awaiting_consent": 1}


def test_a_running_app_pads_a_metric_that_is_covered_again_with_no_event(device, collector):
    device.install(boolean(), boolean("padded", idle="false"))
    agree(device)
    running = device.client(consent=None)
    assert running.flush(LONG)
    terms = device.state / "terms"
    full = terms.read_text()
    terms.write_text(full.replace('"padded"', '"other"'))
    device.clock.move(days=1)
    assert running.status().epsilon_today == 0
    terms.write_text(full)
    running.close()
    assert running.status().epsilon_today == 1


def test_a_running_app_drops_a_label_that_a_later_yes_lacks(device, collector):
    device.install(boolean(segments='["en", "ill"]'))
    agree(device)
    running = device.client(consent=None, segment="ill")
    device.install(boolean(segments='["en"]'))
    agree(device)
    running.record("flag", True)
    assert running.flush(LONG)
    assert [seen.query.get("segment") for seen in collector.seen] == [None]


def test_a_yes_without_a_metric_that_has_expired_since_silences_nothing(device, collector):
    device.install(boolean(), boolean("old", expires="2030-01-01"))
    agree(device)
    running = device.client(consent=None)
    device.clock.move(days=1)
    agree(device)
    running.record("flag", True)
    assert running.flush(LONG)
    assert sent(collector) == ["flag"]


def test_terms_without_a_yes_do_not_silence_the_apps_default(device, collector):
    agree(device)
    (device.state / "consent").unlink()
    device.install(boolean(), boolean("new"))
    device.run(*BOTH)
    assert sent(collector) == ["flag", "new"]


@pytest.mark.parametrize("names_labels", [True, False])
def test_a_new_label_is_sent_only_after_a_new_yes(device, collector, names_labels):
    device.install(boolean(segments='["en"]', reports_per_day=3))
    agree(device)
    device.run(("flag", True), segment="en")
    if not names_labels:  # as 0.1 stored them
        terms = device.state / "terms"
        terms.write_text(terms.read_text().replace('"segment en"', '"segment"'))
    device.install(boolean(segments='["en", "ill"]', reports_per_day=3))
    device.run(segment="ill")
    assert device.run(("flag", True), segment="ill").outdated
    agree(device)
    assert not device.run(("flag", True), segment="ill").outdated
    assert [seen.query.get("segment") for seen in collector.seen] == ["en", None, "ill"]


def test_the_apps_default_is_never_outdated(device, collector):
    device.run()
    device.install(boolean(), boolean("new"))
    assert not device.run(*BOTH).outdated
    assert sent(collector) == ["flag", "new"]


@pytest.mark.parametrize("has_run", [False, True])
def test_a_yes_without_terms_covers_the_last_manifest_or_the_first(device, collector, has_run):
    device.state.mkdir(parents=True)
    if has_run:
        device.run()
    (device.state / "consent").write_text("version=1 consent=on\n")
    if not has_run:
        assert not device.run(consent=None).outdated
    device.install(boolean(), boolean("new"))
    assert [device.run(*BOTH, consent=None).outdated for _ in range(2)] == [True, True]
    assert sent(collector) == ["flag"]


@pytest.mark.parametrize("sample", ["state_v1", "terms_v1"])
def test_a_stored_yes_still_counts(device, sample):
    stored = Path(__file__).with_name(sample)
    shutil.copytree(stored / "state", device.state_dir)
    text = (stored / "telemetry.toml").read_text()
    device.manifest.write_text(text)
    status = device.run(consent=None)
    assert (status.consent, status.outdated, status.problem) == ("on", False, None)
    device.manifest.write_text(text + boolean("new"))
    assert device.run(consent=None).outdated


@pytest.mark.parametrize("terms", ["", "[]", '{"version":2}', '{"version":1,"metrics":{"flag":1}}'])
def test_terms_that_cannot_be_read_cover_nothing(device, collector, terms):
    device.install(boolean())
    agree(device)
    (device.state / "terms").write_text(terms)
    assert device.run(("flag", True)).outdated
    assert collector.seen == []


def test_only_combine_keeps_a_raw_value_and_a_no_deletes_it(device):
    number = {"type": '"number"', "min": 0, "max": 10**6, "epsilon": 1}
    device.install(table("total", **number, combine='"sum"'), table("each", **number))

    def stored(text):
        return any(text in data for data in device.files().values())

    status = device.run(("total", 123456.75), ("each", 654321.25))
    assert [upload.metric for upload in status.waiting] == ["total"]
    assert (stored(b"123456.75"), stored(b"654321.25")) == (True, False)
    assert device.client(consent=None).set_consent(False)
    assert not stored(b"123456.75")


def test_a_raw_value_ends_with_its_period_though_consent_is_unset(device, collector, clock):
    device.install(table("total", type='"number"', min=0, max=10**6, epsilon=1, combine='"sum"'))
    device.run(("total", 123456.75))
    for kept in (True, False):
        assert device.client(consent=None).consent == "unset"
        assert any(b"123456.75" in data for data in device.files().values()) is kept
        clock.move(days=1)
    device.run()
    assert sent(collector) == ["total"]


def test_a_no_that_met_a_full_disk_deletes_raw_values_at_the_next_start(device):
    device.install(table("total", type='"number"', min=0, max=10**6, epsilon=1, combine='"sum"'))
    device.run(("total", 123456.75))
    (device.state / "consent").write_text("")
    assert device.client().consent == "unset"
    assert not any(b"123456.75" in data for data in device.files().values())


def test_each_metric_takes_the_first_segment_that_it_declares(device, collector):
    device.install(
        boolean("a", segments=["2.23"]), digit("b", segments=["2.23", "arm-b"]), boolean("c")
    )
    labels = ["arm-b", "2.23", "typo"]
    status = device.run(("a", True), ("b", "1"), ("c", True), segment=labels)
    found = {seen.metric: seen.query.get("segment") for seen in collector.seen}
    assert found == {"a": "2.23", "b": "arm-b", "c": None}
    assert status.dropped == {"unknown_segment": 1}
    with pytest.raises(ValueError, match="no metric declares the segment 'typo'"):
        device.client(segment=labels, strict=True)


@pytest.fixture
def ask(device, monkeypatch):
    """Types at a real terminal, whose encoding is ASCII. Gives the result and what was shown."""
    pty = pytest.importorskip("pty")

    def ask(typed, **streams):
        person, terminal = pty.openpty()
        os.write(person, typed)
        with (
            open(terminal, encoding="ascii") as stdin,
            open(os.dup(terminal), "w", encoding="ascii") as stdout,
            open(person, "rb", buffering=0) as screen,
            monkeypatch.context() as patch,
        ):
            for name, stream in {"stdin": stdin, "stdout": stdout, **streams}.items():
                patch.setattr(sys, name, stream)
            client = device.client(consent=None)
            assert client.ask() == (client.consent == "on")
            print("THE END", file=stdout, flush=True)
            shown = b""
            while b"THE END" not in shown:
                shown += screen.read(4096)
            return client.consent, shown.decode("ascii", "replace")

    return ask


@pytest.mark.parametrize(
    ("typed", "consent"),
    [(b" Yes\n", "on"), (b"\n", "off"), (b"yo\n", "off"), (b"\4", "unset"), (b"\xff\n", "unset")],
)
def test_ask_stores_an_answer_and_takes_only_yes_for_yes(device, ask, typed, consent):
    device.install(boolean(description='"Th\\u00e8me \\U0001F389"'))
    found, shown = ask(typed)
    assert found == consent
    assert all(words in shown for words in ("Th?me ?", "[y/N]"))
    assert ("[y/N]" in ask(b"\4")[1]) == (consent == "unset")


def test_ask_comes_back_for_an_outdated_yes(device, ask):
    agree(device)
    device.install(boolean(epsilon=2))
    assert "more than you agreed to" in ask(b"y\n")[1]
    assert not device.run().outdated


@pytest.mark.parametrize("name", ["stdin", "stdout"])
@pytest.mark.parametrize("stream", [None, io.StringIO("y\n")])
def test_ask_is_silent_without_a_terminal(device, ask, name, stream):
    consent, shown = ask(b"y\n", **{name: stream})
    assert (consent, "[y/N]" in shown, device.state_dir.exists()) == ("unset", False, False)
