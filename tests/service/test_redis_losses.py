"""What Redis could lose or keep against our promises is refused, asked for or told."""

import json
import signal
from contextlib import closing, suppress

import pytest

from deniable_aggregator.cli.serve import command as serve
from deniable_aggregator.storage import open_store
from deniable_aggregator.storage.redis import link
from deniable_aggregator.storage.store import StoreUnavailable
from deniable_shared.errors import InputError
from support.failovers import replica_of, server_failover
from support.processes import TOKEN, Server
from support.redis import RedisCluster, RedisServer, wait_until
from support.samples import FLAG, SKETCH, singles, upload
from support.service import TODAY, Service
from support.trouble import LossyProxy, manifest_of
from tests.storage.test_managed_redis import as_documented_user

METRICS = '[metrics.flag]\ntype = "boolean"\nepsilon = 1\npublish_epsilon = 1\n'


@pytest.mark.parametrize(
    "setting", ["appendonly no", "appendfsync everysec", "no-appendfsync-on-rewrite yes"]
)
def test_serve_refuses_a_volatile_redis_in_one_line(tmp_path, monkeypatch, setting):
    monkeypatch.setenv("DENIABLE_TOKEN", TOKEN)
    name, value = setting.split()
    with RedisServer(tmp_path, **{name: value}) as server:
        arguments = [str(manifest_of(tmp_path, FLAG)), "--store", server.url, "--port", "0"]
        with pytest.raises(InputError, match=f"^[^\n]*set {name} .*--allow-volatile-redis$"):
            serve.main(arguments, standalone_mode=False)
        assert not server.client.dbsize()


@pytest.mark.slow
def test_the_flag_allows_it_with_a_warning(tmp_path):
    with RedisServer(tmp_path, appendonly="no") as redis:
        arguments = (manifest_of(tmp_path, FLAG), "--store", redis.url, "--allow-volatile-redis")
        with Server(*arguments) as server:
            assert "not durable" in server.log()


def test_what_is_deleted_leaves_the_append_only_file_even_if_the_deleter_dies(tmp_path, caplog):
    def is_on_disk():
        with suppress(FileNotFoundError):
            files = tmp_path.glob("appendonlydir/*")
            return any(doomed.body[:40] in each.read_bytes() for each in files)
        return True

    with RedisServer(tmp_path) as server:
        with closing(open_store(url := as_documented_user(server))) as store:
            store.append([doomed := upload(SKETCH)])
            store.scrub()
            assert not server.client.info()["aof_rewrites"]
            assert store.drop_series(lambda series: True)
        assert is_on_disk()
        with closing(open_store(url)) as store:
            wait_until(lambda: store.scrub() or not store.record_names("rewrite"), "it is done")
            wait_until(lambda: not is_on_disk(), "the old file has gone")
            store.drop_digests("2099-01-01")
            store.scrub()
            assert server.client.info()["aof_rewrites"] == 1, "the next one waits its turn"
        with closing(
            open_store(as_documented_user(server, "-bgrewriteaof"), durable=True)
        ) as store:
            store.scrub()
            store.scrub()
        assert caplog.text.count("stays in its append-only file") == 1


@pytest.mark.slow
def test_all_that_a_failover_loses_is_told(tmp_path, caplog):
    def post(service, route, **body):
        body = json.dumps({"from": str(TODAY), "to": str(TODAY), **body})
        return service.call("POST", f"/v1/apps/notes/metrics/flag/{route}", body, token=TOKEN)

    nodes = [RedisServer(tmp_path / "redis")]
    try:
        with (
            LossyProxy(nodes[0].port) as name,
            Service(tmp_path, METRICS, name.url) as one,
            Service(tmp_path, METRICS, name.url) as two,
        ):
            flag = one.metrics["flag"]
            assert one.upload(flag, bytes(3), token=TOKEN).status == 200
            with server_failover(nodes, name):
                assert post(one, "erasures", confirm=True).status == 200
                for service, count in ((one, 20), (two, 100)):
                    assert service.upload(flag, bytes(count), token=TOKEN).status == 200
                assert post(two, "releases", epsilon=1).status in (200, 201)
            # More than was lost, so that no count is any lower than it was.
            wait_until(
                lambda: two.upload(flag, bytes(500), token=TOKEN).status == 200, "it is back"
            )
            note = f"Up to 120 reports of {TODAY} are missing"
            wait_until(lambda: note in str(one.estimate(flag).json), "both have told")
            assert one.reports(flag) == 503
            assert "lost an erasure" in caplog.text
            assert "publishing budget of notes/flag" in caplog.text
            assert one.store.read_record("restored")
    finally:
        for node in nodes:
            node.__exit__()


def test_expiry_and_a_lost_reply_are_no_loss(empty, redis_server, caplog):
    empty("redis")
    with LossyProxy(redis_server.port) as proxy, closing(open_store(proxy.url)) as store:
        store.append([upload(FLAG, 1, "2020-01-01"), upload(FLAG)])
        proxy.drop_reply_to(b":digests:")
        with pytest.raises(StoreUnavailable):
            store.append([upload(FLAG)])
        store.drop_series(lambda series: True)
        for _ in range(2):  # a shuffler's batch can come after its day's digests have gone
            store.drop_digests("2021-01-01")
            store.note_losses()
            store.append([upload(FLAG, 1, "2020-01-01")])
        assert not store.read_record("lost")


@pytest.mark.slow
def test_a_frozen_primary_holds_uploads_only_until_it_is_replaced(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "_REPLY_SECONDS", 3600)
    monkeypatch.setattr(link, "_SILENT_SECONDS", 0.05)
    with RedisCluster(tmp_path) as cluster, closing(open_store(cluster.url)) as store:
        replica = replica_of(cluster, 0)
        store.append(singles(FLAG, 200))
        cluster.nodes[0].process.send_signal(signal.SIGSTOP)
        replica.client.execute_command("CLUSTER", "FAILOVER", "TAKEOVER")
        with pytest.raises(StoreUnavailable, match="has been replaced"):
            store.append(uploads := singles(FLAG, 200))

        def is_taken():
            with suppress(StoreUnavailable):
                return store.append(uploads)

        wait_until(is_taken, "the new primary takes them")
