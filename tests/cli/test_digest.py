"""`deniable digest`, against a real aggregator whose today is Saturday 15 June 2030."""

import datetime
import json
from ipaddress import ip_network

import pytest
from markdown_it import MarkdownIt

from deniable_aggregator.engine.spans import compared_spans, is_news
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.digest import Digest, New, Share
from deniable_aggregator.model.population import Population
from deniable_aggregator.presenters.digest import markdown
from deniable_shared.periods import date_of
from support.commands import invoke
from support.processes import TOKEN
from support.redis import wait_until
from support.service import READ, TODAY, Service

HOSTILE = "`[x](https://a.example) @all <b>"
METRICS = """
[metrics.active]
type = "boolean"
period = "week"
epsilon = 2

[metrics.crashed]
type = "boolean"
epsilon = 4

[metrics.took]
type = "number"
min = 0
max = 100
unit = "ms"
epsilon = 4

[metrics.word]
type = "string"
candidates = "words.txt"
epsilon = 6
parameters = { width = 256 }

[metrics.opened]
type = "event"
epsilon = 4
"""
USUAL = {
    "crashed": {True: 10, False: 90},
    "took": {30: 1},
    "word": {"tea": 50, "milk": 40, "soda": 10},
    "opened": {True: 30, False: 70},
}


@pytest.fixture
def service(tmp_path):
    (tmp_path / "words.txt").write_text(f"value\ntea\nmilk\nsoda\n{HOSTILE}\n")
    settings = {"address_cap": 1, "trusted_proxies": (ip_network("127.0.0.1"),)}
    with Service(tmp_path, METRICS, late_days=80, **settings) as service:
        yield service


def send(service, name, ago, shares, devices=4000):
    metric, seed = service.metrics[name], 100 * ago + len(name)
    people = Simulation(metric, Population([*shares], [*shares.values()]), devices, seed)
    day = TODAY - datetime.timedelta(ago)
    assert service.upload(metric, b"".join(people.batches()), token=TOKEN, day=day).status == 200


def fill(service, days=14, **lately):
    """Each metric as usual, but for those whose last seven days are given."""
    for name, usual in USUAL.items():
        for ago in range(1, days + 1):
            if shares := lately.get(name, usual) if ago <= 7 else usual:
                send(service, name, ago, shares)


def digest(service, *options):
    env = {"DENIABLE_TOKEN": "", "DENIABLE_READ_TOKEN": READ}
    return invoke("digest", "notes", "--url", f"http://127.0.0.1:{service.port}", *options, env=env)


@pytest.mark.slow
def test_a_quiet_week_is_short(service):
    fill(service)
    for monday, devices in [(5, 900), (12, 1100), (19, 1000)]:
        send(service, "active", monday, {True: 1}, devices)
    done = digest(service)
    assert (done.returncode, done.stdout.splitlines()) == (
        0,
        [
            "# `notes`, 2030-06-08 to 2030-06-14",
            "",
            "- 1,100 active devices a week (2030-06-03 to 2030-06-09), "
            "against 1,000 before (+10.0%)",
            "- 112,900 reports, against 113,100 before (-0.2%)",
            "",
            "Nothing changed by more than noise in 5 metrics.",
        ],
    )


def test_part_of_a_week_is_not_given_as_its_active_devices(service):
    send(service, "active", 7, {True: 1}, 100)
    assert "active devices" not in digest(service).stdout
    send(service, "active", 12, {True: 1}, 900)
    assert "- 1,000 active devices a week" in digest(service).stdout


@pytest.mark.slow
def test_a_busy_week_has_each_finding_and_agrees_with_the_overview(service):
    words = {"tea": 30, "milk": 25, "soda": 25, HOSTILE: 20}
    fill(service, crashed={True: 20, False: 80}, took={25: 1}, word=words, opened={})
    send(service, "took", 2, {25: 1}, 20_000)
    for _ in range(3):
        service.upload(service.metrics["active"], b"\1", {"X-Forwarded-For": "203.0.113.7"})
    wait_until(lambda: "uploads refused" in digest(service).stdout, "the refusals are stored")
    done = digest(service, "--format", "json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["needs_a_look"]) == (3, True)
    moved = {
        (it["metric"], each["value"]): each for it in found["changed"] for each in it["figures"]
    }
    for key, true in {("crashed", True): 0.1, ("took", "mean"): -5, ("word", "tea"): -0.2}.items():
        assert moved[key]["low"] < true < moved[key]["high"]
    assert [it["more"] for it in found["changed"] if it["metric"] == "crashed"] == [0]
    # Soda rose too, but it was there before.
    [new] = found["new"]
    assert (new["value"], new["share"]["low"] < 0.2 < new["share"]["high"]) == (HOSTILE, True)
    assert found["stopped"] == [{"metric": "opened", "after": "2030-06-07"}]
    assert found["flooded"] == [
        {"metric": "took", "day": "2030-06-13", "reports": 24_000, "usual": 4000}
    ]
    assert found["refused"] == [{"metric": "active", "uploads": 2}]
    overview = service.call("GET", "/v1/changes", token=READ).json["changed"]
    assert [it["metric"] for it in overview] == [it["metric"] for it in found["changed"]]
    text = digest(service).stdout
    assert "active devices" not in text, "its metric began after the last whole week"
    assert "forged reports could explain it" in text
    assert "  - `true` is up " in text
    assert "  - the mean is down " in text


@pytest.mark.slow
def test_devices_that_have_not_yet_returned_are_no_change(service):
    """Those that never open the feature return a week later, and the others the next day."""
    for ago in range(1, 22):
        send(service, "opened", ago, {True: 1}, 2000)
        if ago > 7:
            send(service, "opened", ago, {False: 1}, 1000)
    found = json.loads(digest(service, "--format", "json").stdout)
    assert (found["compared"], found["changed"]) == (1, [])


@pytest.mark.parametrize(("returning", "changes"), [(0.4, 0), (0.2, 1)])
def test_a_cohort_is_news_for_its_retention_and_not_for_its_mix(tmp_path, returning, changes):
    table = '[metrics.kept]\ntype = "cohort"\nperiod = "week"\nperiods = 2\nepsilon = 4\n'
    with Service(tmp_path, table + "lifetime_epsilon = 8", late_days=80) as service:
        weeks = [(33, 4000, 0), (26, 4000, 1600), (19, 12_000, 1600), (12, 900, 12_000 * returning)]
        for monday, new, back in weeks:
            send(service, "kept", monday, {"0": new, "1": back}, int(new + back))
        found = json.loads(digest(service, "--format", "json").stdout)
        text = digest(service).stdout
    assert (found["compared"], len(found["changed"])) == (1, changes)
    assert text.count("the share that is back in period 1 is down") == changes
    assert found["active"] == [], "devices stop sending it"


def test_a_month_is_the_last_calendar_month(service):
    for ago, share in [(20, 30), (30, 30), (50, 10), (60, 10), (1, 10)]:
        send(service, "crashed", ago, {True: share, False: 100 - share}, 30_000)
    [changed] = json.loads(digest(service, "--interval", "month", "--format", "json").stdout)[
        "changed"
    ]
    days = [changed[key] for key in ("compare_from", "compare_to", "from", "to")]
    assert days == ["2030-04-01", "2030-04-30", "2030-05-01", "2030-05-31"]


def test_an_app_with_no_reports_and_one_that_is_not_served(service):
    done = digest(service)
    assert (done.returncode, "No metric could be compared" in done.stdout) == (0, True)
    done = invoke("digest", "note", "--url", f"http://127.0.0.1:{service.port}")
    assert (done.returncode, "did you mean 'notes'" in done.stderr) == (2, True)


@pytest.mark.parametrize(
    ("period", "interval", "complete", "days"),
    [
        (None, "day", False, "06-14 06-14 06-07 06-07"),
        ("day", "week", True, "06-01 06-07 05-25 05-31"),
        ("week", "day", False, "06-03 06-09 05-27 06-02"),
        ("week", "week", True, "05-27 06-02 05-20 05-26"),
        ("week", "month", False, "04-29 05-26 04-01 04-28"),
        ("week", "month", True, "04-29 05-26 04-01 04-28"),
        ("month", "week", True, "04-01 04-30 03-01 03-31"),
    ],
)
def test_whole_periods_are_compared(period, interval, complete, days):
    spans = compared_spans(period, interval, TODAY, complete=complete)
    assert " ".join(f"{date_of(span[end]):%m-%d}" for span in spans for end in (0, -1)) == days


@pytest.mark.parametrize("start", range(7))
def test_a_weekly_reader_hears_of_each_month_once(start):
    visits = [datetime.date(2030, 1, 1 + start) + datetime.timedelta(7 * it) for it in range(52)]
    assert [day.month for day in visits if is_news("month", "week", day)] == [*range(1, 13)]


@pytest.mark.parametrize(
    "text",
    [HOSTILE, "``", "a`", " a ", " ", "\\", "www.a.example", "a\n# b", "\x1b[2J", "|*_~$&lt;"],
)
def test_other_peoples_strings_stay_text(text):
    empty = {name: [] for name in ("active", "changed", "stopped", "flooded", "refused")}
    counts = dict.fromkeys(("reports", "reports_before", "compared", "skipped"), 1)
    new = [New("word", text, text, Share(0.2, 0.1, 0.3), None)]
    found = Digest(
        app="a",
        interval="week",
        first=TODAY,
        last=TODAY,
        needs_a_look=True,
        new=new,
        **empty,
        **counts,
    )
    tokens = [it for block in MarkdownIt().parse(markdown(found)) for it in block.children or ()]
    assert {it.type for it in tokens} == {"text", "code_inline"}
    shown = text.replace("\n", "\\n").replace("\x1b", "\\x1b")
    assert [it.content for it in tokens if it.type == "code_inline"] == ["a", shown, "word"]
