"""What a yes covers, by the vectors of docs/specification/rules.md."""

import datetime
import json
from dataclasses import replace
from pathlib import Path

import pytest

from deniable_shared.errors import ManifestError
from deniable_shared.manifest import Manifest, parse_manifest
from deniable_shared.metric import parse_metric
from deniable_shared.relay import Relay
from deniable_shared.shuffling.accounting import per_year
from deniable_shared.terms import (
    covers,
    metric_terms,
    terms_of,
    uncovered,
    with_labels,
    withholding,
)
from support.shuffler import shuffled

CASES = json.loads((Path(__file__).parents[2] / "docs/vectors/terms.json").read_text())["cases"]
TODAY = datetime.date(2030, 1, 1)


def manifest(ask_again="true", **metrics):
    tables = (f'[metrics.{n}]\ntype = "boolean"\nepsilon = 1\n{it}\n' for n, it in metrics.items())
    return parse_manifest(f'version=1\napp="a"\nconsent.ask_again={ask_again}\n' + "".join(tables))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_the_vectors_hold(case):
    metrics = [parse_metric("notes", "m", case[key]) for key in ("agreed", "asked")]
    assert [metric_terms(Manifest("notes", {}, None), it) for it in metrics] == case["terms"]
    assert covers(*case["terms"]) is case["covers"]


def test_a_yes_covers_only_what_was_collected_on_its_day():
    agreed = terms_of(manifest(kept="", gone="retired = true", over="expires = 2029-12-31"), TODAY)
    later = manifest(kept="", gone="", over="", new="", never="retired = true")
    assert uncovered(later, agreed, TODAY) == {"gone", "over", "new"}


def test_a_yes_to_a_relay_covers_neither_another_relay_nor_none():
    direct = manifest(flag="")
    ours, theirs = (replace(direct, relay=Relay("", host, None, 1024)) for host in "ab")
    ways = [direct, ours, theirs]
    covered = [[not uncovered(now, terms_of(then, TODAY), TODAY) for now in ways] for then in ways]
    assert covered == [[True, True, True], [False, True, False], [False, False, True]]


@pytest.mark.parametrize(
    ("limit", "own", "against_operator", "covered"),
    [
        ("", 4, 0.5, True),
        ("", 4, 2, False),
        ("", 1, 1, False),
        ("lifetime_epsilon=40", 2, 1, False),
        ("epsilon_per_year=40", 2, 1, False),
    ],
)
def test_a_yes_to_a_shuffler_covers_no_dearer_year(limit, own, against_operator, covered):
    table = f'[metrics.m]\ntype = "boolean"\n{limit}\nepsilon = '
    then, now = shuffled(f"{table}4"), shuffled(f"{table}{own}", epsilon=against_operator)
    before, after = (per_year(it.shuffler, it.metrics.values()) for it in (then, now))
    assert (after <= before) is covered
    assert (not uncovered(now, terms_of(then, TODAY), TODAY)) is covered
    assert not uncovered(now, terms_of(replace(then, shuffler=None), TODAY), TODAY)


def test_a_new_label_is_left_off_until_a_new_yes():
    agreed = terms_of(manifest(m='segments = ["en"]', bare=""), TODAY)
    later = manifest(m='segments = ["pregnant", "en"]', bare='segments = ["en"]')
    assert uncovered(later, agreed, TODAY) == {"m", "bare"}
    covered = withholding(later, agreed, TODAY)
    assert {name: it.segments for name, it in covered.metrics.items()} == {"m": ("en",), "bare": ()}
    assert not covered.withheld


def test_terms_that_name_no_label_take_those_of_one_manifest():
    old = {name: {"limits": {}, "reveals": ["boolean", "segment"]} for name in ("m", "gone")}
    named = with_labels(old, manifest(m='segments = ["en"]'))
    assert [it["reveals"] for it in named.values()] == [["boolean", "segment en"], ["boolean"]]
    assert with_labels(named, manifest(m='segments = ["fr"]', gone='segments = ["fr"]')) == named


def test_only_ask_again_withholds():
    yes = terms_of(manifest(old=""), TODAY), TODAY
    assert list(withholding(manifest(old="", new=""), *yes).metrics) == ["old"]
    assert list(withholding(manifest("false", old="", new=""), *yes).metrics) == ["old", "new"]
    assert parse_manifest('version=1\napp="a"\nmetrics.m={type="event",epsilon=1}').ask_again
    with pytest.raises(ManifestError, match=r"consent\.ask_again must be true or false"):
        manifest('"yes"', old="")
