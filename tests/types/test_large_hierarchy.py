"""A tree that is too large to query is pointed out by `check`, and refused before it is built."""

import pytest

from deniable_aggregator.runtime import limits
from deniable_aggregator.statistics.outline import Outline, count_nodes
from deniable_aggregator.types import hierarchy
from support.commands import invoke
from support.processes import TOKEN
from support.service import Service

TREE = """
[metrics.path]
type = "hierarchy"
levels = ["a", "b", "c"]
candidates = "paths.csv"
epsilon = 1
parameters = { width = 64 }
"""
# Room for the few thousand nodes of the middle level, and not for the lowest.
ROOM = 4 * 10**6


@pytest.fixture
def service(tmp_path):
    lines = (f"top{each % 4},mid{each % 2000},leaf{each}\n" for each in range(20_000))
    (tmp_path / "paths.csv").write_text("a,b,c\n" + "".join(lines))
    with Service(tmp_path, TREE, query_bytes=ROOM) as service:
        yield service


def test_nodes_are_counted_as_an_outline_has_them():
    paths = [("a",), ("a", "x"), ("a", "x", "1"), ("b", "x", "1"), ("b", "x", "1"), ()]
    assert count_nodes(paths, 4) == [*map(len, Outline(paths, 4).nodes)] == [1, 2, 2, 2, 0]


@pytest.mark.slow
def test_check_names_the_level_that_a_server_refuses_without_building_it(service, monkeypatch):
    assert "Warning" not in invoke("check", service.manifest).stderr
    monkeypatch.setattr(limits, "MAX_QUERY_BYTES", ROOM)
    assert "the level c of path cannot be queried" in invoke("check", service.manifest).stderr

    built = []
    monkeypatch.setattr(hierarchy, "Outline", lambda *it: built.append(it[1]) or Outline(*it))
    route = "/v1/apps/notes/metrics/path/estimate?limit=1&level="
    for query in ("c", "c&where=a=top1"):
        assert "--query-memory" in service.call("GET", route + query, token=TOKEN).problem(400)
    assert max(built) == 1
    assert service.call("GET", route + "b", token=TOKEN).status == 200
