"""One answer over several definitions, and what a change of manifest is said to do."""

import datetime
import json
import logging

import pytest

from deniable_aggregator import Aggregator, AggregatorError
from deniable_aggregator.engine.upgrades import consequences
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from deniable_shared.errors import ManifestError
from support.manifests import make_metric
from support.processes import TOKEN
from support.service import TODAY, Service

SEGMENTS = 'segments = ["old", "new"]\nepsilon = 4'
RELEASES = [
    {
        "os": 'type = "category"\nvalues = ["Linux", "OS X", "Darwin", "BeOS"]',
        "delay": 'type = "histogram"\nedges = [0, 10, 20, 40]',
        "moved": 'type = "histogram"\nedges = [1, 2, 3]',
        "minutes": 'type = "number"\nmin = 0\nmax = 100',
        "summed": 'type = "number"\nmin = 0\nmax = 100',
        "kind": 'type = "boolean"',
        "pc": 'type = "table"\nfields = { os = ["a", "b"] }',
    },
    # This one is served, but no device ever reports under it.
    {"os": 'type = "category"\nvalues = ["Mac"]\nrenamed = { "OS X" = "Mac", Darwin = "OS X" }'},
    {
        "os": 'type = "category"\nvalues = ["macOS", "Linux", "BSD"]\nrenamed = { Mac = "macOS" }',
        "delay": 'type = "histogram"\nedges = [0, 5, 10, 40, 80]',
        "moved": 'type = "histogram"\nedges = [3, 4, 5]',
        "minutes": 'type = "number"\nmin = 0\nmax = 200',
        "summed": 'type = "number"\nmin = 0\nmax = 100\ncombine = "sum"',
        "kind": 'type = "category"\nvalues = ["a"]',
        "pc": 'type = "table"\nfields = { os = ["a", "b"], arch = ["x", "y"] }',
    },
]
BEFORE, AFTER = (TODAY - datetime.timedelta(ago) for ago in (2, 1))
OLD, NEW = 30_000, 10_000
# Values and their weights, in the first release and in the last.
PEOPLE = {
    "os": ({"OS X": 3, "Darwin": 2, "Linux": 3, "BSD": 2}, {"macOS": 5, "Linux": 3, "BSD": 2}),
    "delay": ({3: 1, 15: 3},) * 2,
    "moved": ({3: 1},) * 2,
    "minutes": ({20: 1}, {180: 1}),
    "summed": ({20: 1},) * 2,
    "kind": ({True: 1}, {"a": 1}),
    "pc": ({("a", "x"): 1, ("b", "y"): 3},) * 2,
}


def manifest(release):
    return "".join(f"[metrics.{name}]\n{keys}\n{SEGMENTS}\n" for name, keys in release.items())


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("merging"), manifest(RELEASES[0])) as service:
        aggregator = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        service.redeclare(manifest(RELEASES[1]))
        releases = service.metrics, service.redeclare(manifest(RELEASES[2]))
        sent = (OLD, BEFORE, "old"), (NEW, AFTER, "new")
        for name, both in PEOPLE.items():
            for metrics, people, (devices, day, segment) in zip(releases, both, sent, strict=True):
                values = [*people]
                if name == "pc":
                    values = [{"os": os, "arch": arch} for os, arch in values]
                population = Population(values, [*people.values()])
                reports = b"".join(Simulation(metrics[name], population, devices, 1).batches())
                aggregator.upload(metrics[name], day, reports, segment)
        yield lambda name, fingerprint=None, **asked: aggregator.estimate(
            "notes", name, fingerprint=fingerprint, **asked
        )


def column(rows, name):
    return {str(row["value"]): row[name] for row in rows}


@pytest.mark.slow
def test_a_list_merges_by_value_after_every_renaming(ask):
    answer = ask("os").to_dict()
    assert (answer["reports"], ask("os", "current").to_dict()["reports"]) == (OLD + NEW, NEW)
    assert column(answer["estimates"], "share") == pytest.approx(
        {"macOS": 0.5, "Linux": 0.3, "(other)": 0.15, "BSD": 0.2, "BeOS": 0}, abs=0.01
    )
    everyone = dict.fromkeys(("macOS", "Linux", "(other)"), OLD + NEW)
    assert column(answer["estimates"], "listed_in") == everyone | {"BSD": NEW, "BeOS": OLD}
    old, new = answer["definitions"]
    assert [(it["reports"], it["since"]) for it in (old, new)] == [
        (OLD, str(BEFORE)),
        (NEW, str(AFTER)),
    ]
    assert (old["changes"], new["changes"][:2]) == (
        [],
        [
            "Renamed 'OS X' to 'macOS' and 'Darwin' to 'macOS'.",
            "Added 'BSD', which earlier reports counted as (other).",
        ],
    )
    assert [other["reports"] for other in answer["other_fingerprints"]] == [0]


def test_unbiased_figures_and_variances_add(ask):
    merged = ask("os").to_dict()
    parts = [ask("os", it["fingerprint"]).records() for it in merged["definitions"]]
    for name, power in (("unbiased", 1), ("stderr", 2)):
        total = sum(column(rows, name)["Linux"] ** power for rows in parts)
        assert column(merged["estimates"], name)["Linux"] ** power == pytest.approx(total)


def test_a_list_of_fingerprints_merges_just_those(ask):
    answer = ask("os").to_dict()
    old, new = (each["fingerprint"] for each in answer["definitions"])
    between = answer["other_fingerprints"][0]["fingerprint"]
    assert ask("os", f"{new},{old},{between}").to_dict()["estimates"] == answer["estimates"]
    with pytest.raises(AggregatorError, match="'x' is not one that this metric has had"):
        ask("os", f"{new},x")


def test_a_period_that_could_not_name_a_value_has_no_figure_for_it(ask):
    for divided in ({"interval": "day", "end": AFTER}, {"group": "segment"}):
        shares = [row["share"] for row in ask("os", **divided).records() if row["value"] == "BSD"]
        assert shares == [None, pytest.approx(0.2, abs=0.02)]


def test_a_longer_list_is_no_change(ask):
    changes = ask("os", segments="new", compare_segments="old").records()
    assert column(changes, "significant") == {"macOS": False, "Linux": False, "(other)": False}


def test_histograms_merge_on_shared_edges_and_means_by_their_reports(ask):
    delay = ask("delay").to_dict()
    assert [row["edges"] for row in delay["estimates"]] == [
        [None, 0],
        [0, 10],
        [10, 40],
        [40, None],
    ]
    assert delay["estimates"][2]["share"] == pytest.approx(0.75, abs=0.01)
    assert (delay["quantiles"]["0.5"]["low"], delay["quantiles"]["0.5"]["high"]) == (10, 40)
    assert len(ask("delay", start=AFTER).records()) == 6
    assert ask("minutes").to_dict()["mean"]["estimate"] == pytest.approx(60, abs=1)


def test_tables_merge_on_shared_fields_unless_another_is_named(ask):
    assert {row["os"]: row["share"] for row in ask("pc").records()} == pytest.approx(
        {"b": 0.75, "a": 0.25, "(other)": 0}, abs=0.01
    )
    assert ask("pc", by="arch").to_dict()["reports"] == NEW
    with pytest.raises(AggregatorError, match="there is no field 'cpu'"):
        ask("pc", by="cpu")


@pytest.mark.parametrize(
    ("name", "asked", "reason"),
    [
        ("moved", {}, "it shares fewer than two edges"),
        ("kind", {}, "it is a boolean, and the metric is now a category"),
        ("summed", {}, "its reports are single values, and today's are the sum of a day"),
        ("pc", {"given": {"arch": "x"}}, "in it there is no field 'arch'"),
    ],
)
def test_what_cannot_be_merged_is_left_out_and_named(ask, name, asked, reason):
    answer = ask(name, **asked).to_dict()
    [other] = answer["other_fingerprints"]
    assert (answer["reports"], other["reports"], other["reason"]) == (NEW, OLD, reason)
    assert any("30,000 reports" in note and reason in note for note in answer["notes"])


@pytest.mark.parametrize(
    ("renamed", "cause"),
    [
        ({"x": "y", "y": "x"}, "loops from 'x'"),
        ({"a": "a"}, "loops from 'a'"),
        ({"a": "b"}, "still in values"),
        ({"x": "y", "y": "bb"}, "leads to 'bb', which is not in values"),
        ({"x": {"y": "a"}}, "both in quotes"),
        ({"(other)": "a"}, "keeps its meaning"),
        (["x", "a"], "must be a table"),
    ],
)
def test_a_wrong_renaming_gets_one_line(renamed, cause):
    with pytest.raises(ManifestError, match=cause) as caught:
        make_metric("category", values=["a", "b"], epsilon=1, renamed=renamed)
    assert "\n" not in str(caught.value)


def test_renaming_is_not_in_the_fingerprint():
    plain = make_metric("category", values=["a"], epsilon=1)
    assert make_metric(**plain.definition, renamed={"x": "a"}).fingerprint == plain.fingerprint


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"description": "Other words"}, None),
        ({"values": ["a", "c"]}, "say so with renamed"),
        ({"values": ["b", "a"]}, "The values were reordered"),
        ({"epsilon": 1}, "times the error"),
        ({"epsilon": 4}, "up to epsilon 1460 a year and 4 a day. Before, it was up to epsilon 730"),
        ({"period": "month"}, "now spends up to epsilon 24 a year and 2 a month"),
        ({"combine": "max"}, "cannot be merged"),
        ({"idle": "a"}, "Mixes: idle changed"),
        ({"mechanism": "rappor"}, "new fixed answers"),
        ({"segments": ["y"]}, "no longer report in x"),
        ({"retired": True}, "uploads are refused"),
    ],
)
def test_a_change_is_put_in_words(change, said):
    old = make_metric("category", values=["a", "b"], epsilon=2, segments=["x"])
    found = consequences({"m": old}, {"m": make_metric(**old.definition | change)})
    assert said in json.dumps(found) if said else not found


def test_a_reload_and_a_restart_say_what_changed(tmp_path, caplog):
    first, second, third = (manifest({"os": release["os"]}) for release in RELEASES)
    with caplog.at_level(logging.WARNING):
        with Service(tmp_path, first) as service:
            service.redeclare(first)
            assert "has changed" not in caplog.text
            service.redeclare(second + manifest({"kind": RELEASES[0]["kind"]}))
            assert "notes/os has changed. Splits:" in caplog.text
            assert "notes/kind has changed. Costs: it is new" in caplog.text
        with Service(tmp_path, third):
            assert "Renamed 'Mac' to 'macOS'" in caplog.text
