"""The catalogue is the same from stored descriptions, and needs no old definition parsed."""

from deniable_aggregator.engine import descriptions
from deniable_aggregator.service.process.upkeep import Upkeep
from support.processes import TOKEN
from support.redis import wait_until
from support.service import Service


def release(number, words="Which"):
    return (
        f'[metrics.os]\ntype = "category"\nvalues = ["a", "v{number}"]\nepsilon = 2\n'
        f'description = "{words}"\nsegments = ["s{words}"]\n'
    )


def test_it_is_kept_until_its_definition_or_the_code_changes(tmp_path, monkeypatch):
    def listed(words="Which"):
        parsed.clear()
        with Service(tmp_path, release(3, words)) as service:
            return service.call("GET", "/v1/apps", token=TOKEN).json

    describe, parsed = descriptions._describe, []
    monkeypatch.setattr(descriptions, "_describe", lambda it: parsed.append(it) or describe(it))
    with monkeypatch.context() as patch:
        patch.setattr(Upkeep, "_describe_some", lambda self: None)
        with Service(tmp_path, release(0)) as service:
            for number in (1, 2, 3):
                service.redeclare(release(number))
        stored = listed()
        assert not parsed
        patch.setattr(descriptions, "code_digest", lambda: "a later release")
        assert listed() == stored
        assert len(parsed) == 4
    parsed.clear()
    with Service(tmp_path, release(3)) as service:
        wait_until(
            lambda: b"a later" not in service.store.read_record("described/notes/os"), "idle"
        )
        assert len(parsed) == 4
    [metric] = listed("What")["apps"][0]["metrics"]
    assert len(parsed) == 1
    assert (metric["description"], metric["segments"]) == ("What", ["sWhat", "sWhich"])
