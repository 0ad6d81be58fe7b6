"""Definitions and withdrawals, as the servers of each kind of store share them."""

import json
from unittest.mock import Mock

from deniable_aggregator.engine.catalogue import Catalogue
from support.manifests import write_manifest
from support.service import TODAY
from tests.service.test_catalogue import flag


def test_a_withdrawal_reaches_every_server_unless_one_still_declares_the_limit(store, tmp_path):
    def limits():
        for each in (*servers, *servers):
            each.refresh()
        return [each.find(*key).definition(None).reports_per_day for each in servers]

    key = ("notes", "flag")
    manifest = write_manifest(tmp_path, flag("reports_per_day = 9"))
    servers = [Catalogue([manifest], store) for _ in range(2)]
    write_manifest(tmp_path, flag())
    for server, expected in zip(servers, ([9, 9], [1, 1]), strict=True):
        server.reload()
        server.withdraw(key, 1, TODAY)
        assert limits() == expected


def test_releases_store_a_definition_once_and_a_quiet_refresh_reads_one_record(store, tmp_path):
    for release in range(5):
        manifest = write_manifest(tmp_path, flag(f'segments = ["v{release}"]'))
        catalogue = Catalogue([manifest], store)
    assert len(store.definitions()) == 1
    Catalogue([manifest := write_manifest(tmp_path, flag(epsilon=2))], store)  # says what changed
    catalogue = Catalogue([manifest], watched := Mock(wraps=store))
    catalogue.refresh()
    old = next(iter(catalogue.find("notes", "flag").definitions.values()))
    assert not watched.definitions.called
    assert old.fingerprint not in str(watched.read_record.mock_calls)
    watched.reset_mock()
    catalogue.refresh()
    assert len(watched.mock_calls) == 1
    assert (old.segments, old.metric.segments) == (("v0", "v1", "v2", "v3", "v4"), ("v4",))


def test_the_definitions_of_format_1_open_whole(store, tmp_path):
    tables = [
        {"epsilon": 1, "reports_per_day": 3, "segments": ["a"]},
        {"epsilon": 2},
        {"epsilon": 1, "segments": ["b"], "description": "the latest"},
    ]
    texts = [json.dumps(["notes", "flag", {"type": "boolean", **each}]) for each in tables]
    store.remember(texts)
    store.swap_record("latest/notes/flag", None, texts[-1].encode())
    for _ in range(2):
        catalogue = Catalogue([write_manifest(tmp_path, flag(name="other"))], store)
        served = catalogue.find("notes", "flag")
        latest = served.definition(None)
        assert (latest.reports_per_day, latest.segments) == (3, ("a", "b"))
        assert latest.metric.description == "the latest"
        assert sorted(each.metric.epsilon for each in served.definitions.values()) == [1, 2]


def test_a_store_that_comes_back_empty_is_given_the_definitions_in_use(store, tmp_path):
    catalogue = Catalogue([write_manifest(tmp_path, flag("reports_per_day = 2"))], store)
    manifest = write_manifest(tmp_path, flag(epsilon=2))
    catalogue.reload()
    for name in store.record_names(""):
        store.swap_record(name, store.read_record(name), None)
    catalogue.refresh()
    definitions = Catalogue([manifest], store).find("notes", "flag").definitions.values()
    assert {each.metric.epsilon: each.reports_per_day for each in definitions} == {1: 2, 2: 1}
