"""Each token does its own job and no other."""

import stat

import pytest

from deniable_aggregator.credentials import tokens
from deniable_aggregator.engine.settings import Settings
from deniable_shared.errors import InputError
from support.processes import TOKEN
from support.service import PUBLISH, READ, UPLOAD


@pytest.mark.parametrize(
    ("token", "reading", "bulk"),
    [
        (TOKEN, 200, 200),
        (READ, 200, 403),
        (UPLOAD, 403, 200),
        (PUBLISH, 403, 403),
        (None, 401, 409),
        (TOKEN[:-1], 401, 401),
        (TOKEN + "0", 401, 401),
        ("é", 401, 401),
        (" ", 401, 401),
    ],
)
def test_what_each_token_may_do(shared_service, token, reading, bulk):
    service, browser = shared_service, shared_service.metrics["browser"]
    assert service.estimate(browser, token=token).status == reading
    assert service.call("GET", "/metrics", token=token).status == reading
    assert service.upload(browser, bytes(3), token=token).status == bulk
    assert service.upload(browser, bytes(2), token=token).status == 200


def test_only_a_bearer_header_carries_a_token(shared_service):
    def ask(value, path="/metrics"):
        return shared_service.call("GET", path, headers={"Authorization": value})

    assert ask(f"bearer  {TOKEN}").status == 200
    for answer in (ask(f"Basic {TOKEN}"), ask(TOKEN), ask(None, f"/metrics?token={TOKEN}")):
        assert TOKEN not in answer.problem(401)
        assert answer.headers["WWW-Authenticate"] == "Bearer"


def test_only_the_routes_meant_for_strangers_answer_them(shared_service):
    paths = shared_service.call("GET", "/openapi.json").json["paths"]
    answered = {
        path
        for path, item in paths.items()
        for method in item.keys() & {"get", "post"}
        if shared_service.call(method.upper(), path.format(app="notes", metric="browser")).status
        != 401
    }
    upload = "/v1/apps/{app}/metrics/{metric}/reports"
    gateway = "/.well-known/ohttp-gateway"
    assert answered - {"/"} == {upload, gateway, "/healthz", "/readyz", "/openapi.json"}


def test_a_folders_token_is_private_and_lasts(tmp_path):
    token = tokens.ensure_token(tmp_path)
    assert len(token) >= 32
    assert stat.S_IMODE((tmp_path / "token").stat().st_mode) == 0o600
    assert tokens.ensure_token(tmp_path) == tokens.read_token(tmp_path) == token


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_token_saved_by_an_editor_is_read(tmp_path, encoding):
    (tmp_path / "token").write_text("my-own-token\r\n", encoding)
    assert tokens.ensure_token(tmp_path) == "my-own-token"


@pytest.mark.parametrize("saved", [b"two words", "mine".encode("utf-16"), b"m\0y\0", b"caf\xe9"])
def test_a_file_that_holds_no_token_is_left_alone(tmp_path, saved):
    (tmp_path / "token").write_bytes(saved)
    with pytest.raises(InputError, match="in UTF-8; save it so, or delete it"):
        tokens.ensure_token(tmp_path)
    assert (tmp_path / "token").read_bytes() == saved


@pytest.mark.parametrize(("value", "cause"), [("se cret", "spaces"), ("secret", "same as")])
def test_a_bad_token_in_the_environment_is_named_and_not_shown(monkeypatch, value, cause):
    monkeypatch.setenv("DENIABLE_TOKEN", "secret\n")
    monkeypatch.setenv("DENIABLE_READ_TOKEN", value)
    with pytest.raises(InputError, match=f"DENIABLE_READ_TOKEN.*{cause}") as caught:
        tokens.from_environment()
    assert "cret" not in str(caught.value)


def test_settings_do_not_print_their_tokens():
    settings = Settings("secret1", read_token="secret2", upload_token="secret3")
    assert "secret" not in repr(settings)
