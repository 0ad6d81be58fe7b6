"""Sets, from the manifest and the device to answers, merges, plans and releases."""

import itertools
import json
import random
import re
from contextlib import ExitStack

import numpy as np
import pytest

import deniable
from benchmarks.sets import measure
from deniable._privacy.randomizers.noise import RandomSource
from deniable_aggregator import Tally
from deniable_aggregator.curator.coverage import statistic_for
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.mechanisms.common.statistic import Noisy
from deniable_aggregator.model.breakdown import Breakdown, QueryError
from deniable_aggregator.model.counters import Totals
from deniable_aggregator.model.population import Population
from deniable_aggregator.types import type_of
from deniable_aggregator.types.base import Reading
from deniable_shared.domains.set import MAX_ENTRIES
from deniable_shared.errors import ManifestError
from deniable_shared.manifest import parse_manifest
from support.commands import invoke
from support.manifests import make_metric, write_manifest
from support.processes import Server
from support.redis import RedisServer
from tests.curator.support import counters_of
from tests.mechanisms.harness import cases, exact_distribution
from tests.sdk.rules import PureDevice

LETTERS = list("abcdefghijklmnopqrstuvwxyz")
KINDS = {
    "wheel": {"parameters": {"width": 4096}},
    "listed_wheel": {"values": LETTERS, "mechanism": "listed_wheel"},
    "yes_no": {"values": LETTERS[:6], "mechanism": "yes_no"},
}
PEOPLE = {("a", "b", "c"): 3, ("a", "b"): 3, ("b", "d"): 3, (): 1}
each_kind = pytest.mark.parametrize("kind", KINDS)


def make_set(kind, max_items=4, epsilon=4, **keys):
    return make_metric("set", max_items=max_items, epsilon=epsilon, **KINDS[kind] | keys)


def simulate(metric, people, devices=20_000, seed=1):
    return Simulation(metric, Population(list(people), list(people.values())), devices, seed)


def answer(metric, people, devices=20_000, seed=1):
    simulation = simulate(metric, people, devices, seed)
    document = simulation.tally().estimate(simulation.candidates()).to_dict()
    return simulation.with_truth(document)


def by_value(document):
    return {row["value"]: row for row in document["estimates"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "max_items is missing"),
        ({"max_items": 65}, "from 1 to 64"),
        ({"max_items": 2, "values": ["a"], "candidates": "f"}, "choose values"),
        ({"max_items": 2, "renamed": {"a": "b"}}, "only to a set with values"),
        ({"max_items": 2, "values": ["a"], "idle": ["b"]}, "one of this metric's values"),
        ({"max_items": 2, "combine": "sum"}, '"union" or "last"'),
        ({"max_items": 2, "mechanism": "yes_no"}, "choose from wheel"),
        ({"max_items": 2, "parameters": {"width": 2}}, "more than max_items"),
    ],
)
def test_a_wrong_manifest_is_refused(keys, message):
    with pytest.raises(ManifestError, match=message):
        make_metric("set", epsilon=1, **keys)


def test_the_default_changes_where_the_variances_cross():
    def default(size, max_items, epsilon):
        values = list(map(str, range(size)))
        return make_metric(
            "set", values=values, max_items=max_items, epsilon=epsilon
        ).mechanism.name

    for size, *setting in ((9, 2, 1), (36, 8, 1), (9, 4, 4), (17, 8, 8)):
        assert (default(size - 1, *setting), default(size, *setting)) == ("yes_no", "listed_wheel")


def test_a_value_is_read_once_for_each_item_and_within_bounds():
    listed, free = (make_set(kind).domain for kind in ("listed_wheel", "wheel"))
    assert listed.encode(["b", "?", "a", "b", 7]) == (1, 26, 0)
    assert free.encode(("e\u0301", 7, "é")) == ("é".encode(),)
    assert free.encode({"a": 1}.keys()) == free.encode(frozenset("a")) == (b"a",)
    assert free.encode("ab") == free.encode({"a": 1}) == ()
    assert [free.accepts(each) for each in ([], {"a"}, "a", [7])] == [True, True, False, False]

    class Endless(list):
        def __iter__(self):
            return map(str, itertools.count())

    assert free.accepts(Endless())
    many = free.encode(Endless())
    assert len(many) == MAX_ENTRIES
    assert free.combine("union", many, (b"more",)) == many
    assert len(free.encode([f"{number}{'x' * 5000}" for number in range(1000)])) == 64


@pytest.mark.parametrize("case", cases("small", name="listed_wheel"), ids=lambda case: case.label)
def test_each_item_is_listed_at_exactly_its_stated_rate(case):
    mechanism, (p, q) = case.metric.mechanism, case.metric.mechanism.support_rates()
    for value in case.values:
        items, chances = case.metric.domain.encode(value), exact_distribution(case.metric, value)
        kept = q + (p - q) * mechanism.items / max(len(items), mechanism.items)
        for index in range(mechanism.size - 1):
            rate = sum(chance for report, chance in chances.items() if report[0] >> index & 1)
            assert rate == (kept if index in items else q)


def test_a_union_is_one_report_of_the_whole_day():
    text = 'type = "set"\nvalues = ["a", "b", "c"]\nmax_items = 3\ncombine = "union"\nepsilon = 20'
    manifest = parse_manifest(f'version = 1\napp = "notes"\n[metrics.m]\n{text}')
    noise, tally = RandomSource(random.Random(1).randbytes), Tally(manifest.metrics["m"])
    for _ in range(60):
        device = PureDevice(noise, 0)
        for value in (["a"], "wrong", ["c", "a"]):
            device.start(manifest, None, 10)
            device.record("m", value, 10, 0)
            device.commit(10)
        assert not device.send(20, True)
        (upload,) = device.send(90_000, True)
        tally.add(upload.body)
    rows = by_value(tally.estimate().to_dict())
    assert [round(rows[value]["count"]) for value in "abc"] == [60, 0, 60]


@each_kind
def test_counts_are_true_and_may_add_up_to_more_than_the_reports(kind):
    document = answer(make_set(kind), PEOPLE)
    for row in document["estimates"]:
        assert abs(row["count"] - row["true"]) < 4.5 * row["stderr"]
    assert sum(row["share"] for row in document["estimates"]) == pytest.approx(2.1, abs=0.15)
    assert "max_items" not in str(document["notes"])


@each_kind
def test_the_answer_says_how_often_sets_were_full_and_warns_of_cutting(kind):
    document = answer(make_set(kind, max_items=2), {tuple("abcd"): 3, ("e",): 7})
    if kind == "yes_no":
        assert ("full" in document, "max_items" in str(document["notes"])) == (False, False)
    else:
        assert abs(document["full"]["estimate"] - 0.3) < 4.5 * document["full"]["stderr"] < 0.1
        assert "full at max_items = 2" in document["notes"][0]
    for row in map(by_value(document).get, "abcd"):
        kept = row["true"] / (1 if kind == "yes_no" else 2)
        assert abs(row["unbiased"] - kept) < 4.5 * row["stderr"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("size", "items", "epsilon"), [(0, 4, 4), (200, 2, 1), (200, 8, 8), (6, 4, 2)]
)
def test_the_variance_is_within_15_percent_of_the_better_formula(size, items, epsilon):
    rng, tags = random.Random(1), [f"t{number}" for number in range(size or 2000)]
    sets = [rng.sample(tags, rng.randrange(items + 1)) for _ in range(300)]
    # 1,800 squared errors have a mean that is 15% too high at 4.5 standard errors.
    runs, devices = -(-1800 // len(tags)), 1000 if size == 6 else 40_000 // (1 + bool(size))
    people = Population(sets, [1] * len(sets))
    _, _, ratio, covered = measure(people, tags, bool(size), items, epsilon, devices, runs)
    assert 0.7 < ratio < 1.15
    assert covered > 0.925


@pytest.mark.parametrize(("devices", "epsilon"), [(3, 8), (40, 8), (400, 12), (400, 1)])
def test_yes_or_no_intervals_hold_for_rare_and_for_common_items(devices, epsilon):
    metric = make_set("yes_no", epsilon=epsilon)
    people = {tuple("abcde"): 1, tuple("abcd"): 9, tuple("abc"): 40, ("a", "b"): 49, ("a",): 1}
    rows = [row for seed in range(40) for row in answer(metric, people, devices, seed)["estimates"]]
    assert np.mean([row["low"] <= row["true"] <= row["high"] for row in rows]) > 0.9


def test_companions_in_a_crowded_wheel_are_allowed_for():
    metric, scores = make_set("wheel", parameters={"width": 2048}), []
    for seed in range(12):
        sets = {tuple(f"{seed} {first} {at}" for at in range(4)): 1 for first in "ab"}
        rows = answer(metric, sets, 100_000, seed)["estimates"]
        scores += [(row["unbiased"] - row["true"]) / row["stderr"] for row in rows]
    assert 0.6 < np.sqrt(np.mean(np.square(scores))) < 1.3


def merged(current, *others, renamed=None, candidates=None):
    def reading(metric, people):
        counters = counters_of(metric, b"".join(simulate(metric, people).batches()))
        return Reading(type_of(metric), lambda: Totals(counters))

    readings = [reading(*each) for each in (current, *others)]
    counts = readings[0].kind.merge(readings, Breakdown(candidates, renamed=renamed))
    part = counts.present(counts.order())
    return part, {row.value: row for row in part.estimates}


def test_definitions_merge_across_lists_sizes_and_mechanisms():
    today = make_set("yes_no", values=["a", "new", "z"], renamed={"b": "new"})
    part, rows = merged(
        (today, {("a", "new", "z"): 1}),
        (make_set("listed_wheel", max_items=2, values=["b", "a", *"cdef"]), {("a", "b"): 1}),
        (make_set("wheel", max_items=3), {("a", "b"): 1}),
        renamed=today.domain.renamed,
    )
    for value, true in {"a": 60_000, "new": 60_000, "z": 20_000, "c": 0}.items():
        assert abs(rows[value].count - true) < 4.5 * rows[value].stderr
    assert ("b" in rows, rows["z"].listed_in) == (False, 40_000)
    assert part.full.estimate == pytest.approx(0.5, abs=4.5 * part.full.stderr)
    assert re.findall(r"max_items = (\d)", " ".join(part.notes)) == ["2"]


def test_a_definition_whose_values_became_one_is_left_out():
    renamed = {"a": "x", "b": "x"}
    today = type_of(make_set("yes_no", values=["x"], renamed=renamed))
    earlier, breakdown = type_of(make_set("yes_no")), Breakdown(renamed=renamed)
    assert "are now 'x'" in today.obstacle([today, earlier], breakdown)
    assert today.obstacle([today], breakdown) is None


def test_candidates_are_needed_for_any_strings_and_refused_for_a_list():
    with pytest.raises(QueryError, match="needs candidates"):
        Tally(make_set("wheel")).estimate()
    with pytest.raises(QueryError, match="takes no candidates"):
        Tally(make_set("yes_no")).estimate(["a"])


@each_kind
def test_a_release_decodes_to_the_true_counts_and_says_what_was_cut(kind):
    metric, candidates = make_set(kind), tuple("abcd") if kind == "wheel" else None
    counters = counters_of(metric, b"".join(simulate(metric, PEOPLE).batches()))
    statistic = statistic_for(metric, candidates)
    decoded = statistic.decode(Noisy(np.array(statistic.measure(counters), float), 20_000, 0, 1))
    errors = decoded.unbiased[:4] - [12_000, 18_000, 6000, 6000]
    assert np.all(np.abs(errors) < 4.5 * np.sqrt(decoded.variance[:4]) + 200)
    assert np.argmax(statistic.scores(counters).values) == 1
    said = " ".join(type_of(metric).release_notes())
    assert ("longer than 4" in said) == (kind != "yes_no")


def test_a_population_file_joins_items_with_bars(tmp_path):
    manifest = write_manifest(tmp_path, '[metrics.m]\ntype = "set"\nmax_items = 2\nepsilon = 4')
    file = tmp_path / "people.csv"
    tables = ("value,count\na|b|c,1\n c | b|a|a,1\n,2\n", 'm\na|b|c\n""\n', "a|b|c,1\n,1\n")
    tables += ('a|b|c\nc|b|a\nb|a|c\n""\n|\n|\n', 'value|count\n"a|b|c"|1\n|1\n')
    for text in tables:
        file.write_text(text)
        options = manifest, "m", "--population", file, "--devices", 1000
        rows = json.loads(invoke("simulate", *options, "--seed", 1).stdout)["estimates"]
        assert {row["value"] for row in rows} == {*"abc"}
        assert all(400 < row["true"] < 600 for row in rows)
    said = " ".join(invoke("plan", *options).stdout.split())
    assert "50.0% have more than 2 items. Cutting them lowers counts by 33.3%" in said


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "redis"])
def test_sets_arrive_from_an_app_and_are_counted(store, tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    path = write_manifest(
        tmp_path,
        '[metrics.wheel]\ntype = "set"\nmax_items = 4\nepsilon = 4\nparameters = { width = 4096 }\n'
        + "".join(
            f'[metrics.{kind}]\ntype = "set"\nmax_items = 4\nepsilon = 4\nvalues = {values}\n'
            for kind, values in (("listed_wheel", LETTERS), ("yes_no", LETTERS[:6]))
        ),
    )
    metrics = deniable.load_manifest(path).metrics
    with ExitStack() as stack:
        location = tmp_path / "store"
        if store == "redis":
            location = stack.enter_context(RedisServer(location)).url
        server = stack.enter_context(Server(path, "--store", location))
        with deniable.Client(path, server.url, consent=True, state_dir=tmp_path / "app") as client:
            for name in metrics:
                client.record(name, {"a", "b"})
            assert client.flush(60)
        for name, metric in metrics.items():
            assert metric.mechanism.name == name
            assert server.upload(metric, b"".join(simulate(metric, PEOPLE).batches()))[0] == 200
            asked = {"candidates": [*"abcd"]} if name == "wheel" else {}
            found = server.estimate(metric, **asked)
            assert (found["reports"], found["estimates"][0]["value"]) == (20_001, "b")
