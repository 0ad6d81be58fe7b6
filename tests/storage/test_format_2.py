"""Stores and a backup of format 2, which every later version must read. Never write them again.

Each holds the uploads of uploads.txt: two definitions of `os`, the types and mechanisms that are
new in this format, monthly totals, and a day that was erased.
"""

import datetime
import shutil
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from deniable_aggregator import Aggregator, Tally
from deniable_aggregator.storage import archive, open_store
from deniable_aggregator.storage.grace import Policy, recall
from support.processes import TOKEN
from support.redis import RedisServer
from support.service import Service

SAMPLES = Path(__file__).parent / "format_2"
WRITTEN = datetime.date(2030, 6, 25)
CANDIDATES = {"tags": ["hello"], "town": [["some country"]], "place": ["u"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["folder", "dump.rdb", "backup"])
def test_it_answers_as_its_uploads_do_and_counts_none_twice(tmp_path, name):
    source, copy = SAMPLES / name, tmp_path / name
    uploads = [line.split() for line in (SAMPLES / "uploads.txt").read_text().splitlines()]
    with ExitStack() as stack:
        if name == "folder":
            shutil.copytree(source, copy)
        elif name == "dump.rdb":
            shutil.copy(source, copy)
            copy = stack.enter_context(RedisServer(tmp_path, appendonly="no")).url
        else:
            with source.open("rb") as file, closing(open_store(str(copy), "restore")) as store:
                store.restore(archive.read(file, "backup"))
        metrics = (SAMPLES / "metrics.toml").read_text()
        kept = {"late_days": 20, "retention_days": 20, "history_months": 24}
        service = stack.enter_context(Service(tmp_path, metrics, str(copy), day=WRITTEN, **kept))
        assert recall(service.store, Policy(1, 0, 0)).settled[1:] == (20, 20, 24)
        aggregator = Aggregator(f"http://127.0.0.1:{service.port}", TOKEN)
        for metric in service.metrics.values():
            tally, candidates = Tally(metric), CANDIDATES.get(metric.name)
            own = [it for it in uploads if it[:2] == [metric.name, metric.fingerprint]]
            tally.add(b"".join(bytes.fromhex(it[-1]) for it in own))
            *_, day, key, body = own[-1]
            again = service.upload(
                metric, bytes.fromhex(body), {"Idempotency-Key": key}, TOKEN, day=day
            )
            assert again.json["duplicate"]
            asked = {"candidates": candidates, "fingerprint": "current"}
            answer = aggregator.estimate("notes", metric.name, **asked).to_dict()
            expected = tally.estimate(candidates).to_dict()
            for part in ("reports", "estimates", "means"):
                assert answer.get(part) == expected.get(part), metric.name
        merged = aggregator.estimate("notes", "os", fingerprint="all", interval="month").to_dict()
        assert [month["reports"] for month in merged["series"]] == [16, 48]
        assert "OS X" not in {row["value"] for row in merged["estimates"]}
