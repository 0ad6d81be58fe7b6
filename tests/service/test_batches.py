"""A shuffler's batches on each store: retries, merging, erasing, history and backups."""

import datetime
import json
from contextlib import closing

import pytest

import deniable
from deniable_aggregator.shuffler import dummies
from deniable_aggregator.storage import backups, grace, open_store
from deniable_shared.shuffling import accounting
from support.processes import TOKEN
from support.relay import new_keys
from support.service import TODAY, UPLOAD, Service
from support.shuffler import batch_of, sealed, shuffled, shuffler_table
from tests.service.test_months import move_to

pytestmark = pytest.mark.slow

# At epsilon 20 a report is false twice in a billion, so all of the error is the dummies'.
FLAG = '[metrics.flag]\ntype = "boolean"\nsegments = ["en"]\nepsilon = 20\n'
DUMMIES = 80
KEPT = {"retention_days": 20, "history_months": 12}


class Operator(Service):
    def __init__(self, folder, **settings):
        folder.mkdir(exist_ok=True)
        keys = new_keys(folder)
        self.table = shuffler_table(key=keys.configs[0].encode().hex())
        super().__init__(folder, FLAG + self.table, gateway_keys=keys, **KEPT, **settings)
        self.app, self.flag = deniable.load_manifest(self.manifest), self.metrics["flag"]
        assert accounting.dummies(self.app.shuffler, self.flag) == DUMMIES

    def batch(self, name, day=TODAY, **reports):
        """With so many reports of True in each segment. `none` is the one without a label."""
        shuffler = self.app.shuffler
        messages = [*dummies.draw(shuffler)]
        for segment, count in reports.items():
            messages += [sealed(self.app, "flag", True, segment.replace("none", ""))] * count
        return batch_of(shuffler, messages, day=str(day), name=name)

    def take(self, batch):
        answer = self.call("POST", "/v1/apps/notes/batches", batch, token=UPLOAD)
        assert answer.status == 200, answer.body
        return answer.json["accepted"], answer.json["duplicate"]

    def counted(self, query="from=2030-06-01&to=2030-06-30"):
        answer = self.estimate(self.flag, query).json
        return answer["reports"], answer.get("dummies", 0)


@pytest.fixture
def operator(tmp_path, location, monkeypatch):
    monkeypatch.setattr(grace, "GRACE_SECONDS", 0)
    with Operator(tmp_path, store=location) as running:
        yield running


def test_a_batch_is_counted_once_for_as_long_as_its_day_is_kept(operator):
    batch = operator.batch("a-0", en=300)
    assert operator.take(batch) == (300, False)
    assert operator.take(batch) == (0, True)
    assert operator.take(operator.batch("a-1", en=100, none=50)) == (150, False)
    assert operator.counted() == (450, 3 * DUMMIES)
    [listed] = operator.call("GET", "/v1/apps", token=TOKEN).json["apps"][0]["metrics"]
    assert listed["daily"] == [{"day": str(TODAY), "reports": 450}]

    def complete_on(day):
        move_to(operator, 2030, 6, day)
        return operator.estimate(operator.flag, f"from={TODAY}&to={TODAY}").json["complete"]

    assert [complete_on(23), complete_on(24)] == [False, True]
    move_to(operator, 2030, 7, 1)  # the day's digests are gone
    assert operator.take(batch) == (0, True)
    assert operator.take(operator.batch("a-2", en=5)) == (5, False)
    assert operator.counted() == (455, 4 * DUMMIES)


def test_a_batch_without_dummies_also_waits_for_its_key(operator):
    part = {"metric": "flag", "fingerprint": operator.flag.fingerprint, "segment": "", "dummies": 0}
    unopened, opened = (
        batch_of(app.shuffler, [sealed(app, "flag", True)], day=str(TODAY), parts=[part])
        for app in (shuffled(FLAG), operator.app)  # the first has another key
    )
    answer = operator.call("POST", "/v1/apps/notes/batches", unopened, token=UPLOAD)
    assert (answer.status, "--gateway-keys" in answer.json["detail"]) == (409, True)
    assert operator.take(opened) == (1, False)


def test_batches_merge_with_direct_reports_and_other_definitions(operator):
    operator.take(operator.batch("a-0", en=3000))
    assert operator.upload(operator.flag, b"\0" * 1000, token=TOKEN, segment="en").status == 200
    [earlier] = operator.redeclare(FLAG.replace("20", "19")).values()
    assert operator.upload(earlier, b"\0" * 2000, token=TOKEN).status == 200
    answer = operator.estimate(earlier).json
    [row] = (row for row in answer["estimates"] if row["value"] is True)
    assert (answer["reports"], answer["dummies"]) == (6000, DUMMIES)
    # The dummies' count of True is binomial, and 27 is six of its standard errors.
    assert row["stderr"] == pytest.approx(DUMMIES**0.5 / 2, rel=0.01)
    assert abs(row["unbiased"] - 3000) < 27


def test_erasing_a_segment_takes_its_dummies_along(operator):
    batch = operator.batch("a-0", en=30, none=20)
    operator.take(batch)
    asked = {"from": str(TODAY), "to": str(TODAY), "segment": "en", "confirm": True}
    path = "/v1/apps/notes/metrics/flag/erasures"
    erased = operator.call("POST", path, json.dumps(asked), token=TOKEN).json
    assert [(it["segment"], it["reports"]) for it in erased["series"]] == [("en", 30)]
    assert operator.take(batch) == (0, True)
    assert operator.counted() == (20, DUMMIES)


def test_monthly_totals_and_their_backup_keep_their_dummies(operator, tmp_path):
    for ago, name in ((0, "a-0"), (1, "a-0"), (1, "a-1"), (5, "a-0")):
        operator.take(operator.batch(name, TODAY - datetime.timedelta(ago), en=10 + ago))
    whole = "from=2030-06-01&to=2030-06-30"
    before = operator.estimate(operator.flag, whole).json["estimates"]
    move_to(operator, 2030, 8, 1)
    assert [bool(it.daily_sizes) for it in operator.store.series("notes", "flag")] == [True] * 2
    assert operator.counted() == (47, 4 * DUMMIES)
    assert operator.estimate(operator.flag, whole).json["estimates"] == before

    copy = str(tmp_path / "copy")
    with closing(open_store(copy, "restore")) as store:
        store.restore(backups.contents(operator.store))
    with Operator(tmp_path / "second", store=copy, day=operator.day) as restored:
        assert restored.counted() == (47, 4 * DUMMIES)
        assert restored.estimate(restored.flag, whole).json["estimates"] == before
