"""The notices are short, and true of any manifest."""

import datetime
from dataclasses import replace

import pytest

from deniable_shared.cost import protects_little
from deniable_shared.manifest import Manifest
from deniable_shared.metric import parse_metric
from deniable_shared.notice import introduction, notice, summary
from deniable_shared.relay import Relay

TODAY = datetime.date(2030, 1, 1)
FIXED = {"type": "string", "mechanism": "rappor"}


def manifest(*tables):
    usual = {"type": "boolean", "epsilon": 2, "description": "Is it on?"}
    metrics = [parse_metric("notes", f"m{i}", usual | it) for i, it in enumerate(tables)]
    return Manifest("notes", {it.name: it for it in metrics}, None)


@pytest.mark.parametrize("epsilon", [1, 20])
@pytest.mark.parametrize("relay", [None, Relay("", "relay.example", None, 1024)])
def test_the_summary_has_the_descriptions_and_at_most_100_more_words(epsilon, relay):
    tables = [FIXED, {"segments": ["a", "b"]}, {"combine": "max"}, {"epsilon": epsilon}] * 20
    text = summary(replace(manifest(*tables), relay=relay), TODAY)
    assert text.count("Is it on?") == 80
    assert len(text.replace("Is it on?", "").split()) <= 100


@pytest.mark.parametrize("words", [summary, notice])
@pytest.mark.parametrize(
    ("table", "said", "unsaid"),
    [
        ({}, "epsilon 730 a year and 2 a UTC day", "raw"),
        ({"reports_per_day": 3}, "epsilon 2190 a year and 6 a UTC day", "exact"),
        ({"period": "week"}, "epsilon 106 a year and 2 a UTC day", "730"),
        ({"period": "month"}, "epsilon 24 a year and 2 a UTC day", "day to day"),
        ({"period": "install"}, "epsilon 2 a year and 2 a UTC day", "adds up"),
        ({"lifetime_epsilon": 4, "reports_per_day": 9}, "4 a year and 4 a UTC day", "adds up"),
        ({"combine": "max"}, "raw values stay on this device", "exact"),
        ({"segments": ["fr"]}, "such as fr, is sent without noise", "raw"),
        (FIXED, "can be linked", "No name"),
        ({}, "Sending one can reveal that something happened", "no single answer"),
        ({"idle": False}, "no single answer is certain", "can reveal that"),
        ({"type": "event"}, "raw values stay", "can reveal that"),
        ({"type": "event", "period": "run"}, "no single answer is certain", "raw"),
        ({"type": "cohort", "period": "week", "periods": 4}, "106 a year", "can reveal that"),
        ({"period": "day", "one_in": 7}, "106 a year", "730"),
        ({"one_in": 7}, "730 a year", "106"),
        ({"epsilon": 20}, "too little noise", "certain"),
    ],
)
def test_each_notice_says_what_holds(words, table, said, unsaid):
    text = words(manifest(table, {"retired": True, "epsilon": 19}), TODAY)
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize(
    ("limit", "said", "unsaid"),
    [
        (6, "an allowance of 1 report, and gets one back about every 243 days", "exactly"),
        (2000, "exactly 1 report", "allowance"),
    ],
)
def test_a_yearly_limit_is_explained_where_it_can_stop_a_report(limit, said, unsaid):
    text = notice(manifest({"idle": False, "epsilon_per_year": limit}), TODAY)
    assert said in text
    assert unsaid not in text


@pytest.mark.parametrize("words", [summary, introduction])
def test_the_wording_fits_who_was_asked_and_where_the_state_is(words):
    app = manifest({})
    assert words(app, TODAY).startswith("With your consent")
    assert "consent" not in words(app, TODAY, asked=False)
    disk, page = (words(app, TODAY, page=it) for it in (False, True))
    assert ("DO_NOT_TRACK" in disk, "Safari" in disk) == (True, False)
    assert ("DO_NOT_TRACK" in page, "Safari" in page) == (False, True)


@pytest.mark.parametrize(
    ("table", "little"),
    [
        ({"epsilon": 6}, False),
        ({"epsilon": 7}, True),
        ({"type": "string", "epsilon": 8}, False),
        ({"type": "string", "epsilon": 10}, True),
        ({"type": "set", "values": ["a", "b"], "max_items": 2, "epsilon": 6}, False),
        ({"type": "set", "values": ["a", "b"], "max_items": 2, "epsilon": 7}, True),
        ({"type": "set", "values": list("abcdefghijk"), "max_items": 2, "epsilon": 8}, False),
        ({"epsilon": 1, "reports_per_day": 20}, False),
        ({"epsilon": 1, "reports_per_day": 21}, True),
    ],
)
def test_a_large_epsilon_is_judged_by_the_values_and_the_day(table, little):
    assert protects_little(manifest(table).metrics["m0"]) is little
