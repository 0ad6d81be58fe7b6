"""A manifest loads, or its mistake gets one line that names the file, the metric and the cause."""

import decimal
import zipfile
from contextlib import suppress
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import deniable
from deniable_aggregator import Tally
from deniable_shared.manifest import parse_manifest
from deniable_shared.metric import parse_metric
from deniable_shared.probability import exp_below
from support.manifests import make_metric, write_manifest

BOOLEAN = 'type = "boolean"\n'
STRING = 'type = "string"\nepsilon = 1\n'
EVENT = 'type = "event"\nepsilon = 1\n'
COHORT = 'type = "cohort"\nepsilon = 1\n'
RAPPOR = 'type = "string"\nmechanism = "rappor"\n'


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (BOOLEAN + "epsilom = 1", "did you mean 'epsilon'?"),
        ('tpye = "boolean"\nepsilon = 1', "did you mean 'type'?"),
        ('type = "boolen"\nepsilon = 1', "did you mean 'boolean'?"),
        (BOOLEAN, "epsilon is missing"),
        *(
            (f"{BOOLEAN}epsilon = {bad}", "epsilon must be a number from 0.01 to 20")
            for bad in ("0", "-1", "nan", "inf", "1000", "true", '"1"', "1e-300")
        ),
        (BOOLEAN + "epsilon = 1\nvalues = ['a']", "unknown key 'values'"),
        (BOOLEAN + "epsilon = 1\nmechanism = 'cms'", "choose from rr, rappor"),
        (BOOLEAN + "epsilon = 1\nreports_per_day = 0", "reports_per_day must be a whole number"),
        (BOOLEAN + "epsilon = 1\npermanent_epsilon = 2", "does not apply to rr"),
        (BOOLEAN + "epsilon = 1\nlifetime_epsilon = 0.5", "nothing could ever be sent"),
        (BOOLEAN + "epsilon = 1\nexpires = 'soon'", "expires must be a date"),
        (BOOLEAN + "epsilon = 1\nidle = 'no'", "idle must be one of this metric's values"),
        (BOOLEAN + "epsilon = 1\nsegments = ['a b']", "segment 'a b' must be"),
        ('type = "category"\nepsilon = 1\nvalues = ["é", "e\\u0301"]', "duplicate"),
        ('type = "category"\nepsilon = 1\nvalues = ["(other)"]', "cannot be declared"),
        ('type = "category"\nepsilon = 1\nvalues = [1]', "put 1 in quotes"),
        (STRING + "mechanism = 'hcms'\nparameters = { width = 1000 }", "such as 512 or 1024"),
        (STRING + "parameters = { widht = 8 }", "did you mean 'width'?"),
        (STRING + "mechanism = 'cms'\nparameters = { rows = 65536, width = 65536 }", "the limit"),
        (STRING + "max_bytes = 8", "only with discover"),
        (STRING + "discover = true\nmax_bytes = 65", "from 1 to 64"),
        (RAPPOR + "epsilon = 1\nreports_per_day = 2", "reports_per_day must be 1"),
        (BOOLEAN + "epsilon = 1\nepsilon_per_year = 1.9", "raise it to 2"),
        (BOOLEAN + "epsilon = 1\nepsilon_per_year = 9\nperiod = 'week'", "skip the weeks"),
        (RAPPOR + "epsilon = 1\nlifetime_epsilon = 9", "use permanent_epsilon"),
        (RAPPOR + "epsilon = 2\npermanent_epsilon = 1", "cannot be less than epsilon"),
        (RAPPOR + "parameters = { f = 0, p = 0, q = 1 }", "a bit is certain"),
        (RAPPOR + "epsilon = 1\nparameters = { f = 0.1, p = 0.1, q = 0.9 }", "more than declared"),
        (f'type = "table"\nepsilon = 1\nfields.a = {list(map(str, range(65)))}\n'
         f"fields.b = {list(map(str, range(64)))}", "4,160 cells"),
        (BOOLEAN + "epsilon = 3\nreports_per_day = 2\n[budget]\nepsilon_per_day = 5", "exceeded"),
        (BOOLEAN + "epsilon = 1\n[budget]\nepsilon_per_year = 364", "can spend 365 a year"),
        (BOOLEAN + "epsilon = 1\nperiod = 'week'\n[budget]\nepsilon_per_year = 9", "or a smaller"),
        (STRING + "one_in = 0", "one_in must be a whole number from 1"),
        (STRING + "one_in = 2\nperiod = 'install'", 'use "month", or remove it'),
        (STRING + "one_in = 2\nsample = 'uniform'", "remove sample"),
        (STRING + "one_in = 2\ncombine = 'last'", 'add period = "day"'),
        (STRING + "one_in = 2\nidle = ''", "remove one of them"),
        (STRING + "period = 'day'\nreports_per_day = 2", "remove reports_per_day"),
        (STRING + "period = 'run'\nidle = ''", 'add combine = "last"'),
        (EVENT + "idle = false", "remove idle"),
        (EVENT + "combine = 'max'", "remove combine"),
        (EVENT + "reports_per_day = 2", "type event makes one report for each day; remove rep"),
        (EVENT + "period = 'install'", "type event waits for the period to end"),
        (COHORT + "periods = 4", 'set period = "week" or "month"'),
        (COHORT + "period = 'week'\nperiods = 4\nlifetime_epsilon = 3", "raise it to 4"),
        (COHORT + "period = 'week'", "add periods = 12"),
        (COHORT + "period = 'week'\nperiods = 4\ncombine = 'last'", "remove combine"),
        (BOOLEAN + 'epsilon = 1\n"\\u001b[2J\\n" = 1', "unknown key"),
    ],
)  # fmt: skip
def test_a_mistake_names_the_file_the_metric_and_the_cause(tmp_path, table, cause):
    path = write_manifest(tmp_path, f"[metrics.mood]\n{table}\n")
    with pytest.raises(deniable.ManifestError) as caught:
        deniable.load_manifest(path)
    message = str(caught.value)
    assert message.startswith(f"{path}: ")
    assert "'mood'" in message
    assert cause in message
    assert message.isprintable()


def test_budgets_add_up_exactly(tmp_path):
    tables = "".join(
        f"[metrics.m{number}]\n{BOOLEAN}epsilon = {epsilon}\n"
        for number, epsilon in enumerate((0.1, 0.2))
    )
    path = write_manifest(tmp_path, "[budget]\nepsilon_per_day = 0.3\n" + tables)
    assert deniable.load_manifest(path).daily_cost == Fraction(3, 10)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_manifest_saved_on_windows_is_the_same(tmp_path, encoding):
    path = write_manifest(tmp_path, '[metrics.m]\ntype = "category"\nepsilon = 1\nvalues = ["é"]\n')
    expected = deniable.load_manifest(path).metrics["m"].fingerprint
    path.write_bytes(path.read_text("utf-8").replace("\n", "\r\n").encode(encoding))
    assert deniable.load_manifest(path).metrics["m"].fingerprint == expected


def test_one_byte_of_another_encoding_is_refused_and_changes_no_value(tmp_path):
    path = write_manifest(tmp_path, '[metrics.m]\ntype = "category"\nepsilon = 1\nvalues = ["é"]\n')
    path.write_bytes(path.read_bytes() + "# café".encode("latin-1"))
    with pytest.raises(deniable.ManifestError, match=r"line 7 is not UTF-8; .* save the file as"):
        deniable.load_manifest(path)


def test_a_manifest_loads_from_inside_an_archive(tmp_path):
    with zipfile.ZipFile(tmp_path / "app.zip", "w") as archive:
        archive.write(write_manifest(tmp_path, f"[metrics.m]\n{STRING}"), "telemetry.toml")
    assert deniable.load_manifest(zipfile.Path(archive.filename, "telemetry.toml")).app == "notes"


def test_the_fingerprint_follows_meaning_alone():
    def fingerprint(**keys):
        return make_metric("table", **{"epsilon": 1, "fields": fields, **keys}).fingerprint

    fields = {"a": ["x", "y"], "b": ["z"]}
    same = {
        fingerprint(),
        fingerprint(epsilon=1.0, description="?", reports_per_day=3, segments=["en"]),
        fingerprint(mechanism="rr", name="renamed", fields={"b": ["z"], "a": ["x", "y"]}),
    }
    different = {
        fingerprint(epsilon=1.01),
        fingerprint(mechanism="rappor"),
        fingerprint(fields={"a": ["y", "x"], "b": ["z"]}),
    }
    assert (len(same), len(same | different)) == (1, 4)


def test_long_text_is_cut_before_it_is_normalized_and_still_counted():
    accents = "a" + "\u0301" * 20_000 + "\u0316" * 20_000
    metric = make_metric(epsilon=8)
    assert metric.domain.encode(accents) == ("á" + "\u0301" * 1022).encode()
    tally = Tally(metric)
    tally.add(b"".join(deniable.randomize(metric, accents) for _ in range(200)))
    assert tally.estimate([accents]).records()[0]["significant"]
    assert make_metric("category", epsilon=1, values=["a"]).domain.encode(accents) == 1


def test_the_hosts_decimal_settings_change_nothing():
    expected = make_metric(epsilon=1.1).fingerprint
    with decimal.localcontext(prec=2, traps=[decimal.Inexact]):
        assert make_metric(epsilon=1.1).fingerprint == expected


SCALARS = st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.dates()
JUNK = st.recursive(
    SCALARS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=2),
)
VALID = [
    {"type": "boolean", "mechanism": "rr"},
    {"type": "boolean", "mechanism": "rappor"},
    {"type": "category", "values": list("abcdefghij"), "mechanism": "subset"},
    *({"type": "string", "mechanism": name} for name in ("ring", "cms", "hcms", "rappor")),
    {"type": "string", "discover": True, "max_bytes": 8},
    *(
        {"type": "number", "min": 0, "max": 9, "mechanism": name}
        for name in ("hybrid", "laplace", "one_bit_mean")
    ),
    {"type": "histogram", "edges": [0, 1, 2], "mechanism": "d_bit_flip"},
    {"type": "table", "fields": {"a": ["x", "y"]}},
    {"type": "event"},
    {"type": "cohort", "period": "week", "periods": 4},
]
KEYS = sorted(
    {key for table in VALID for key in table}
    | {"epsilon", "permanent_epsilon", "parameters", "idle", "expires", "segments", "sample"}
    | {"period", "combine", "one_in"}
)


@pytest.mark.slow
@settings(max_examples=400)
@given(st.sampled_from(VALID), st.sampled_from(KEYS), JUNK)
def test_any_value_under_any_key_is_taken_or_refused_cleanly(table, key, junk):
    with suppress(deniable.ManifestError):
        metric = parse_metric("notes", "m", {"epsilon": 1, **table, key: junk})
        assert len(deniable.randomize(metric, junk)) == metric.report_size


@settings(max_examples=200)
@given(st.sampled_from(VALID), st.floats(0.01, 20))
def test_no_epsilon_rounds_to_less_noise_than_declared(table, epsilon):
    metric = parse_metric("notes", "m", {"epsilon": epsilon, **table})
    assert 1 < metric.mechanism.worst_ratio() <= exp_below(Fraction(repr(epsilon)))
    assert parse_metric("notes", "m", metric.definition).fingerprint == metric.fingerprint


@given(st.text() | st.text('[]{}=."\n version1apmetric'))
def test_any_text_is_refused_cleanly(text):
    with pytest.raises(deniable.ManifestError):
        parse_manifest(text)
