"""The SDK in Node, behind a proxy."""

import base64
import socket

import pytest

from tests.sdk.support import Collector, Tunnel, wait_until

pytestmark = pytest.mark.slow

FLAG = ("flag", True)
ABRUPT = 'make().record("flag", true); process.exit()'


@pytest.fixture
def proxy():
    with Collector(handler=Tunnel) as running:
        yield running


@pytest.fixture
def env(proxy, secure):
    setting = proxy.url.replace("//", "//ann:p@ss/[w]%F6rd%@")
    return {"https_proxy": setting, "NODE_EXTRA_CA_CERTS": secure.ca_file}


@pytest.mark.parametrize("code", ['make().record("flag", true)', ABRUPT], ids=["ends", "exits"])
def test_an_upload_goes_through_the_proxy_which_alone_gets_the_password(
    device, proxy, secure, env, code
):
    device.script(code, env, url=secure.url)
    wait_until(lambda: secure.seen)
    assert proxy.seen == ["Basic " + base64.b64encode(b"ann:p@ss/[w]\xf6rd%").decode()]
    assert set(secure.seen[0].headers) == {"User-Agent", "Host", "Connection", "Content-Length"}


@pytest.mark.parametrize(
    ("no_proxy", "tunnels"),
    [("*", 0), ("a.example, .0.0.1", 0), ("127.0.0.1:{port}", 0), ("27.0.0.1,127.0.0.1:1,", 1)],
)
def test_no_proxy_exempts_whole_names(device, proxy, secure, env, no_proxy, tunnels):
    env["no_proxy"] = no_proxy.format(port=secure.server_port)
    assert device.run(FLAG, env=env, url=secure.url)["sent"] == 1
    assert len(proxy.seen) == tunnels


def test_plain_http_does_not_go_to_the_proxy(device, proxy, env):
    assert (device.run(FLAG, env=env)["sent"], proxy.seen) == (1, [])


def test_a_tunnel_does_not_spare_the_certificate_its_check(device, proxy, secure, env):
    status = device.run(FLAG, env={"https_proxy": env["https_proxy"]}, url=secure.url)
    assert ("certificate" in status["lastError"], len(proxy.seen), secure.seen) == (True, 1, [])


@pytest.mark.parametrize(
    ("scheme", "cause", "asked"), [("http", "407; check its", 1), ("socks5", "must look like", 0)]
)
def test_a_proxy_that_cannot_be_used_is_named_and_never_bypassed(
    device, proxy, secure, env, scheme, cause, asked
):
    proxy.answer, env["https_proxy"] = 407, env["https_proxy"].replace("http", scheme)
    assert cause in device.run(FLAG, env=env, url=secure.url)["lastError"]
    assert (len(proxy.seen), secure.seen) == (asked, [])
    assert "p@ss" not in device.stored()


def test_the_apps_own_agent_and_request_do_not_get_the_tunnel(device, proxy, secure, env):
    before = """
        for (const name of ["http", "https"]) {
          const own = (await import(`node:${name}`)).default;
          own.request = own.globalAgent.constructor = function () { throw Error("the app's") };
        }
    """
    assert device.run(FLAG, env=env, url=secure.url, before=before)["sent"] == len(proxy.seen) == 1


@pytest.mark.parametrize(("scheme", "cause"), [("http", "answered 403"), ("socks5", "must look")])
def test_a_refusal_after_an_abrupt_exit_is_told_to_the_next_run(
    device, proxy, secure, env, scheme, cause
):
    proxy.answer, env["https_proxy"] = 403, env["https_proxy"].replace("http", scheme)
    device.script(ABRUPT, env, url=secure.url)
    wait_until(lambda: any(cause in it.read_text() for it in device.state.glob("*.note")))
    status = device.script("show(await make().status())", env, url=secure.url)
    assert (f"https_proxy {cause}" in status["lastError"], secure.seen) == (True, [])


def test_a_silent_proxy_does_not_hold_the_exit(device, secure):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        env = {"https_proxy": f"127.0.0.1:{silent.getsockname()[1]}"}
        code = """
            const timer = setTimeout;
            globalThis.setTimeout = (action, wait) => timer(action, wait > 5000 ? 1e9 : wait);
            make().record("flag", true);
        """
        device.script(code, env, url=secure.url, exitTimeout=0.2)
    assert secure.seen == []
