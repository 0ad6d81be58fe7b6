"""Changing a manifest strands no device."""

import datetime
import json

import pytest

from deniable_aggregator.storage import history
from deniable_aggregator.storage.history import Allowed, History
from deniable_shared.errors import InputError
from support.processes import TOKEN
from support.redis import RedisServer, wait_until
from support.service import PUBLISH, READ, TODAY, UPLOAD, Service


def flag(extra="", epsilon=1, name="flag"):
    return f'[metrics.{name}]\ntype = "boolean"\nepsilon = {epsilon}\n{extra}\n'


def test_old_and_new_fingerprints_are_both_taken_and_kept_apart(tmp_path):
    with Service(tmp_path, flag()) as service:
        old = service.metrics["flag"]
        assert service.upload(old, b"\0").status == 200
        new = service.declare(flag(epsilon=2))["flag"]
        assert old.fingerprint in service.upload(new, b"\0").problem(409)
        service.context.catalogue.reload()
        assert service.upload(old, b"\0").status == service.upload(new, b"\0").status == 200
        answer = service.estimate(new, "fingerprint=current").json
        assert (answer["fingerprint"], answer["reports"]) == (new.fingerprint, 1)
        assert answer["other_fingerprints"] == [{"fingerprint": old.fingerprint, "reports": 2}]
        assert service.reports(old) == 2


def test_the_most_that_was_ever_allowed_outlives_a_reload_and_a_restart(tmp_path):
    def check(service):
        metric = service.metrics["flag"]
        assert service.upload(metric, bytes(3), segment="beta").status == 200
        assert service.upload(metric, bytes(4)).status == 409

    with Service(tmp_path, flag()) as service:
        assert service.upload(service.metrics["flag"], bytes(3)).status == 409
        service.redeclare(flag('reports_per_day = 3\nsegments = ["beta"]'))
        service.redeclare(flag())
        check(service)
    with Service(tmp_path, flag()) as service:
        check(service)


def test_a_metric_that_is_only_removed_goes_on_under_its_last_fingerprint(tmp_path):
    with Service(tmp_path, flag(epsilon=3)) as service:
        service.redeclare(flag(epsilon=1))
        last = service.redeclare(flag(epsilon=2))["flag"]
    with Service(tmp_path, flag(name="other")) as service:
        assert service.upload(last, b"\0").status == 200
        assert service.estimate(last).json["fingerprint"] == last.fingerprint


def test_a_retired_metric_takes_nothing_and_can_still_be_read(tmp_path):
    with Service(tmp_path, flag()) as service:
        old = service.metrics["flag"]
        assert service.upload(old, b"\0").status == 200
        service.redeclare(flag("retired = true", epsilon=2))
        assert "retired" in service.upload(old, b"\0").problem(410)
    with Service(tmp_path, flag(name="other")) as service:
        assert "retired" in service.upload(old, b"\0").problem(410)
        assert service.reports(old) == 1
        service.redeclare(flag())
        assert service.upload(old, b"\0").status == 200


def test_a_bad_reload_changes_nothing(service):
    before = service.context.catalogue.metrics
    service.declare(flag() + '[metrics.s]\ntype = "string"\nepsilon = 1\ncandidates = "absent.txt"')
    with pytest.raises(InputError, match=r"absent\.txt"):
        service.context.catalogue.reload()
    service.context.catalogue.refresh()
    assert service.context.catalogue.metrics is before


def test_a_stored_definition_comes_back_as_it_was_declared(tmp_path):
    table = """
    [metrics.grid]
    type = "table"
    epsilon = 1.1
    expires = 2031-01-01
    description = "🎉 \\" \\u0000"
    fields = { zone = ["é", "b"], age = ["old", "new"] }
    """
    with Service(tmp_path, table) as service:
        declared = service.metrics["grid"]
    with Service(tmp_path, flag()) as service:
        stored = service.context.catalogue.find("notes", "grid").definition(None).metric
    assert stored.fingerprint == declared.fingerprint
    assert json.dumps(stored.definition) == json.dumps(declared.definition)


def test_a_definition_from_a_newer_release_is_passed_over(service, caplog):
    for name in ("future", "browser"):
        key, added = ("notes", name), History({"f" * 16: Allowed(1, (), 1, "")}, "f" * 16)
        text = json.dumps([*key, {"type": "hologram"}])
        history.write_definition(service.store, key, "f" * 16, text)
        history.update(service.store, key, added.declaring)
    history.announce(service.store)
    for _ in range(2):
        service.context.catalogue.refresh()
    listed = service.call("GET", "/v1/apps", token=TOKEN).json["apps"][0]["metrics"]
    assert {each["metric"]: len(each["fingerprints"]) for each in listed} == dict.fromkeys(
        service.metrics, 1
    )
    assert caplog.text.count("newer release") == 1
    assert service.upload(service.metrics["browser"], b"\0").status == 200


def test_what_another_server_declares_is_picked_up(tmp_path):
    with (
        RedisServer(tmp_path / "redis") as redis,
        Service(tmp_path / "a", flag(), redis.url) as behind,
        Service(tmp_path / "b", flag(), redis.url) as ahead,
    ):
        added = ahead.redeclare(flag("reports_per_day = 2") + flag(name="added"))
        for metric, body in ((added["flag"], bytes(2)), (added["added"], bytes(1))):
            wait_until(lambda: behind.upload(metric, body).status == 200, "it is known")  # noqa: B023
            assert ahead.reports(metric) == len(body)


def withdraw(service, reports_per_day, token=TOKEN):
    body = json.dumps({"reports_per_day": reports_per_day})
    return service.call("POST", "/v1/apps/notes/metrics/flag/withdrawals", body, token=token)


@pytest.mark.slow
def test_a_withdrawn_limit_still_bounds_the_days_that_could_use_it(tmp_path):
    def published(service, first):
        service.day = TODAY + datetime.timedelta(5)
        day = str(TODAY + datetime.timedelta(first))
        body = json.dumps({"epsilon": 0.1, "from": day, "to": str(service.day)})
        answer = service.call("POST", "/v1/apps/notes/metrics/flag/releases", body, token=PUBLISH)
        return answer.json["privacy"]["reports_per_day"]

    corrected = flag("publish_epsilon = 1", epsilon=2)
    with Service(tmp_path, flag("reports_per_day = 1000")) as service:
        mistaken = service.metrics["flag"]
        assert service.upload(mistaken, bytes(1000)).status == 200
        assert "still declares" in withdraw(service, 1).problem(409)
        service.redeclare(corrected)
        assert {withdraw(service, 1, token).status for token in (READ, UPLOAD, PUBLISH)} == {403}
        assert {withdraw(service, bad).status for bad in (0, 1001, True, "1", None)} == {400}
        assert service.upload(mistaken, bytes(2)).status == 200
        for _ in range(2):
            assert withdraw(service, 1).json == {
                "reports_per_day": 1,
                "withdrawn": [{"reports_per_day": 1000, "through": "2030-06-17"}],
            }
        assert service.upload(mistaken, bytes(2)).status == 409
    with Service(tmp_path, corrected) as service:
        assert service.upload(mistaken, bytes(2)).status == 409
        assert service.reports(mistaken) == 1002
        assert [published(service, first) for first in (0, 2, 3)] == [1000, 1000, 1]
