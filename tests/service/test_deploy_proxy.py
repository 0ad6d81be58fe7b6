"""The shipped proxy as the recipes start it: for a gateway, over IPv6 and through a renewal."""

import re
import socket
import ssl
import subprocess
from contextlib import contextmanager, suppress
from ipaddress import ip_network

import pytest

from deniable_shared import bhttp, ohttp
from support.outside import program
from support.redis import free_port, wait_until
from support.relay import RELAY_ADDRESS, NginxRelay, new_keys
from support.service import Service
from tests.service.test_deploy import DEPLOY, MANUAL, TlsCaller, certify, moved, running
from tests.service.test_gateway import SEALED, config_of, upload


@contextmanager
def started_by_script(folder, service, text):
    """nginx under proxy.sh, with this configuration's paths and ports moved. Yields its port."""
    program("nginx", "nginx-light")
    port = free_port()
    text = re.sub("/tmp/|/etc/nginx/tls/|/etc/deniable-proxy/", f"{folder}/", text)
    text = re.sub(r"server \S+:8470", f"server 127.0.0.1:{service.port}", text)
    text = re.sub(r"listen 8?443", f"listen 127.0.0.1:{port}", text)
    (folder / "proxy.conf").write_text(text.replace("listen [::]:443 ssl;", ""))
    if "listen [::]" not in text:
        moved("ipv6.conf", folder, {"[::]:8443": f"[::1]:{port}"})
    script = moved("proxy.sh", folder, {"sleep 10": "sleep 0.1"})
    command = ["sh", script, folder / "proxy.conf"]
    with running(command, folder / "log", (folder / "nginx.pid").exists):
        yield port


@pytest.mark.slow
def test_the_manuals_proxy_is_a_gateway_for_the_relay_and_takes_a_new_certificate(tmp_path):
    [edit] = re.findall(r"^(sed .* deploy/nginx.conf) \|", MANUAL, re.M)
    text = subprocess.check_output(edit, shell=True, cwd=DEPLOY.parent, text=True)
    assert "listen 443 ssl" in text
    assert "server 127.0.0.1:8470" in text
    assert "gateway.example:443" in (DEPLOY / "relay.conf").read_text()
    certify(tmp_path).cert_pem.write_to_path(tmp_path / "ca.crt")
    trusted = {
        "trusted_proxies": (ip_network("127.0.0.1"),),
        "trusted_relays": (ip_network(RELAY_ADDRESS),),
    }
    named = {"proxy_ssl_name gateway.example": "proxy_ssl_name localhost"}
    with (
        Service(
            tmp_path / "service", gateway_keys=new_keys(tmp_path), rate_limit=1, **trusted
        ) as service,
        started_by_script(tmp_path, service, text) as port,
    ):
        browser = service.metrics["browser"]
        with NginxRelay(tmp_path / "relay", port, tmp_path / "ca.crt", named) as relay:
            for _ in range(3):
                inner = upload(service, browser).encode()
                message, exchange = ohttp.seal_request(config_of(service), inner)
                device = TlsCaller(relay.port, None, relay.authority)
                answer = device.call("POST", "/notes", message, SEALED)
                assert bhttp.parse_response(exchange.open_response(answer.body)).status == 200

        renewed = TlsCaller(port, service.day, certify(tmp_path))

        def answers():
            with suppress(ssl.SSLCertVerificationError, ConnectionError):
                return renewed.reports(browser) == 3

        wait_until(answers, "nginx has the new certificate")


def test_an_ipv6_device_is_told_apart_from_the_proxy(tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6")
    authority, settings = certify(tmp_path), {"trusted_proxies": (ip_network("127.0.0.1"),)}
    with (
        Service(tmp_path / "service", rate_limit=1, **settings) as service,
        started_by_script(tmp_path, service, (DEPLOY / "nginx.conf").read_text()) as port,
    ):
        device, browser = TlsCaller(port, service.day, authority), service.metrics["browser"]
        device.connect = lambda source: device._tls.wrap_socket(
            socket.create_connection(("::1", port)), server_hostname="localhost"
        )
        assert [device.upload(browser, b"\0").status for _ in range(2)] == [200, 429]
        assert service.upload(browser, b"\0").status == 200
