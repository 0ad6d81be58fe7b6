"""As much of deploy/ as can run without a container engine, a cluster or a running systemd."""

import json
import os
import re
import shlex
import shutil
import ssl
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from ipaddress import ip_network
from pathlib import Path

import pytest
import trustme
import yaml

from deniable_aggregator.cli import serve
from deniable_aggregator.credentials import tokens
from deniable_aggregator.engine.catalogue import read_manifests
from deniable_aggregator.runtime import limits
from support.outside import program
from support.processes import run
from support.redis import free_port, wait_until
from support.service import UPLOAD, Caller, Service

pytestmark = pytest.mark.slow

ROOT = Path(__file__).resolve().parents[2]
DEPLOY = ROOT / "deploy"
PEER = "127.83.91.77"

MANUAL = (ROOT / "docs/reference/operations.md").read_text()
# The options that make Compose's and systemd's aggregator a gateway.
GATEWAYS = re.findall(r"'SERVE_OPTIONS=(.*?)'", MANUAL)
HSTS = "Strict-Transport-Security"
FOREGROUND = ["-e", "stderr", "-g", "daemon off;"]


def serve_options(arguments, mounted=DEPLOY / "manifests"):
    """What the real command makes of these arguments, with this folder as /etc/deniable."""
    assert arguments[0] == "serve"
    options = serve.command.make_context("serve", arguments[1:]).params
    read_manifests([mounted / path.relative_to("/etc/deniable") for path in options["manifests"]])
    return options


def words(command):
    """Some versions of Compose print a command as it was written, and others split it."""
    return shlex.split(command) if isinstance(command, str) else command


def moved(name, folder, replacements):
    """A copy of a file with only its paths and ports changed."""
    text = (DEPLOY / name).read_text()
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, str(new))
    (folder / name).write_text(text)
    return folder / name


@contextmanager
def running(command, log, ready):
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output)
    try:
        wait_until(lambda: process.poll() is not None or ready(), f"{command[0]} starts")
        assert process.poll() is None, log.read_text()
        yield
    finally:
        process.terminate()
        process.wait(60)


class TlsCaller(Caller):
    def __init__(self, port, day, authority):
        super().__init__(port, day)
        self._tls = ssl.create_default_context()
        authority.configure_trust(self._tls)

    def connect(self, source=PEER):
        source = PEER if source == "127.0.0.1" else source
        return self._tls.wrap_socket(super().connect(source), server_hostname="localhost")


@contextmanager
def shipped_redis(folder):
    folder.mkdir(exist_ok=True)
    port, log = free_port(), folder / "log"
    settings = moved("redis.conf", folder, {"6379": port, "dir /data": f"dir {folder}"})
    command = [program("redis-server", "redis-server"), settings, "--bind", "127.0.0.1"]
    with running([*command, "--requirepass", "pw"], log, lambda: "Ready" in log.read_text()):
        yield f"redis://:pw@127.0.0.1:{port}"


def certify(folder):
    """Write a certificate and its key, and return the new authority that vouches for them."""
    authority = trustme.CA()
    certificate = authority.issue_cert("localhost")
    certificate.private_key_pem.write_to_path(folder / "tls.key")
    certificate.cert_chain_pems[0].write_to_path(folder / "tls.crt")
    return authority


@contextmanager
def shipped_proxy(folder, service, edits=None):
    folder.mkdir()
    authority, port = certify(folder), free_port()
    places = {
        **(edits or {}),
        "/tmp/": f"{folder}/",
        "/etc/nginx/tls": folder,
        "/etc/deniable-proxy": folder,
        "listen 8443": f"listen 127.0.0.1:{port}",
        "aggregator:8470": f"127.0.0.1:{service.port}",
    }
    command = [program("nginx", "nginx-light"), "-c", moved("nginx.conf", folder, places)]
    with running([*command, *FOREGROUND], folder / "log", (folder / "nginx.pid").exists):
        yield TlsCaller(port, service.day, authority)


def test_the_proxy_and_redis_work_with_the_service_and_record_no_address(tmp_path, caplog):
    settings = {"rate_limit": 2, "trusted_proxies": (ip_network("127.0.0.1"),)}
    with ExitStack() as stack, ExitStack() as aggregator:
        url = stack.enter_context(shipped_redis(tmp_path / "redis"))
        service = aggregator.enter_context(Service(tmp_path, store=url, **settings))
        proxy = stack.enter_context(shipped_proxy(tmp_path / "proxy", service))
        browser = service.metrics["browser"]
        assert service.store.warnings() == []
        claims = ({"X-Forwarded-For": f"192.0.2.{number}"} for number in range(3))
        assert [proxy.upload(browser, b"\0", each).status for each in claims] == [200, 200, 429]
        assert proxy.upload(browser, b"\0", source="127.0.0.2").status == 200
        assert proxy.upload(browser, bytes(2 * 2**20), token=UPLOAD).status == 200
        assert proxy.reports(browser) == 3 + 2 * 2**20
        huge = proxy.head(browser, f"Content-Length: {limits.MAX_BODY_BYTES + 1}")
        pages = [proxy.raw(huge), proxy.raw(b"nonsense\r\n\r\n"), proxy.call("GET", "/healthz")]
        assert f"{limits.MAX_BODY_BYTES:,}" in pages[0].problem(413)
        assert [page.status for page in pages] == [413, 400, 200]
        assert Caller(proxy.port, None).raw(b"GET / HTTP/1.0\r\n\r\n", PEER).status == 400
        aggregator.close()
        down = proxy.upload(browser, b"\0")
        assert "cannot be reached" in down.problem(503)
        assert down.headers["Retry-After"]
        assert {page.headers[HSTS] for page in [*pages, down]} == {"max-age=31536000"}
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert PEER.encode() not in written + caplog.text.encode()
    with shipped_redis(tmp_path / "redis") as url, Service(tmp_path, store=url) as service:
        assert service.reports(browser) == 3 + 2 * 2**20


# A second nginx as the balancer, and the lines that nginx.conf says to enable behind it.
BALANCERS = {
    "http": (
        """http {{
            access_log off;
            client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
            scgi_temp_path {folder}; uwsgi_temp_path {folder};
            server {{
                listen 127.0.0.1:{front} ssl;
                ssl_certificate {folder}/tls.crt; ssl_certificate_key {folder}/tls.key;
                location / {{
                    proxy_pass https://127.0.0.1:{back}; proxy_bind 127.0.9.9;
                    proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                }}
            }}
        }}""",
        {"# real_ip_header X-": "real_ip_header X-", "# real_ip_recursive": "real_ip_recursive"},
    ),
    "tcp": (
        """stream {{ server {{
            listen 127.0.0.1:{front};
            proxy_pass 127.0.0.1:{back}; proxy_bind 127.0.9.9; proxy_protocol on;
        }} }}""",
        {"# real_ip_header proxy": "real_ip_header proxy", "8443 ssl": "8443 ssl proxy_protocol"},
    ),
}
STREAM_MODULE = Path("/usr/lib/nginx/modules/ngx_stream_module.so")


@pytest.mark.parametrize("kind", BALANCERS)
def test_behind_a_balancer_each_device_has_its_own_rate_limit(tmp_path, kind):
    if kind == "tcp" and not STREAM_MODULE.exists() and not os.environ.get("CI"):
        pytest.skip("get nginx's stream module with: apt-get install libnginx-mod-stream")
    (settings, edits), folder, front = BALANCERS[kind], tmp_path / "proxy", free_port()
    edits = {**edits, "# set_real_ip_from 10.0.0.0/24": "set_real_ip_from 127.0.9.0/24"}
    with (
        Service(tmp_path, rate_limit=2, trusted_proxies=(ip_network("127.0.0.1"),)) as service,
        shipped_proxy(folder, service, edits=edits) as proxy,
    ):
        (tmp_path / "balancer.conf").write_text(
            f"load_module {STREAM_MODULE};" * (kind == "tcp")
            + f"pid {tmp_path}/pid; events {{}} "
            + settings.format(folder=folder, front=front, back=proxy.port)
        )
        command = [program("nginx", "nginx-light"), "-c", tmp_path / "balancer.conf", *FOREGROUND]
        with running(command, tmp_path / "log", (tmp_path / "pid").exists):
            proxy.port, browser = front, service.metrics["browser"]
            claims = ({"X-Forwarded-For": f"192.0.2.{number}"} for number in range(3))
            assert [proxy.upload(browser, b"\0", each).status for each in claims] == [200, 200, 429]
            assert proxy.upload(browser, b"\0", source="127.0.0.2").status == 200


def test_the_compose_file_is_valid_and_its_parts_fit(tmp_path):
    (tmp_path / "env").touch()  # in place of a developer's own .env

    def config(**secrets):
        command = [program("docker-compose", "docker-compose"), "--env-file", tmp_path / "env"]
        return subprocess.run(
            [*command, "-f", DEPLOY / "compose.yaml", "config"],
            env={"PATH": os.environ["PATH"], "HOME": str(tmp_path), **secrets},
            capture_output=True,
            text=True,
        )

    assert "DENIABLE_TOKEN" in config(REDIS_PASSWORD="pw").stderr
    result = config(REDIS_PASSWORD="pw", DENIABLE_TOKEN="token")
    assert result.returncode == 0, result.stderr
    services = yaml.safe_load(result.stdout)["services"]
    options = serve_options(words(services["aggregator"]["command"]))
    assert options["proxies"] == (services["proxy"]["networks"]["front"]["ipv4_address"],)
    assert f"server aggregator:{options['port']};" in (DEPLOY / "nginx.conf").read_text()
    assert set(services["aggregator"]["environment"]) == {"DENIABLE_STORE", *tokens.VARIABLES}
    assert [name for name in services if "ports" in services[name]] == ["proxy"]
    assert yaml.safe_load(result.stdout)["networks"]["outside"]["enable_ipv6"]
    written = (DEPLOY / "compose.yaml").read_text()
    for path in map(Path, [*services["proxy"]["entrypoint"][1:], "/etc/deniable-proxy/ipv6.conf"]):
        assert (DEPLOY / path.name).exists()
        assert f"./{path.name}:{path}:ro" in written
    result = config(REDIS_PASSWORD="pw", DENIABLE_TOKEN="token", SERVE_OPTIONS=GATEWAYS[0])
    aggregator = yaml.safe_load(result.stdout)["services"]["aggregator"]
    keys = serve_options(words(aggregator["command"]))["gateway_keys"]
    assert f"relay-key {keys}" in MANUAL
    assert f"./keys:{keys.parent}" in written
    user = re.search(r"^USER (\d+)$", (DEPLOY / "Dockerfile").read_text(), re.M)[1]
    assert f"install -d -o {user} -m 700 keys" in MANUAL


def test_the_image_has_its_sources_and_its_commands_work(shared_service):
    text = (DEPLOY / "Dockerfile").read_text()
    copied = {
        name for line in re.findall(r"^COPY (\w.*) \S+$", text, re.M) for name in line.split()
    }
    allowed = re.findall(r"^!(.*)", (DEPLOY / "Dockerfile.dockerignore").read_text(), re.M)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    assert {package.partition("/")[0] for package in packages} < copied == set(allowed)
    assert all((ROOT / name).exists() for name in copied)
    assert int(re.search(r"^USER (\d+)$", text, re.M)[1]) > 0
    port = serve_options(json.loads(re.search(r"^CMD (.*)", text, re.M)[1]))["port"]
    check = json.loads(re.search(r"^HEALTHCHECK CMD (.*)", text, re.M)[1])[-1]
    check = check.replace(str(port), str(shared_service.port))
    subprocess.run([sys.executable, "-c", check], check=True)


def test_the_unit_runs_a_real_command_on_the_files_that_the_manual_installs(tmp_path):
    [install] = re.findall(r"^sudo (install .*/etc/deniable.*)", MANUAL, re.M)
    install = install.replace("/etc/deniable", shlex.quote(str(tmp_path)))
    subprocess.run(install, shell=True, cwd=ROOT, check=True)
    unit = (DEPLOY / "deniable.service").read_text()
    start = re.search(r"^ExecStart=(.*)", unit, re.M)[1]
    options = serve_options(shlex.split(start.replace("$SERVE_OPTIONS", GATEWAYS[1]))[1:], tmp_path)
    assert options["host"] == "127.0.0.1"
    name, source = re.search(r"^LoadCredential=(.*):(.*)", unit, re.M).groups()
    assert options["gateway_keys"] == Path("/run/credentials/deniable.service", name)
    assert f"relay-key {source}" in MANUAL


@pytest.mark.skipif(os.name != "posix" or os.geteuid() != 0, reason="it needs root")
def test_a_backup_and_a_restore_by_root_leave_the_files_to_the_service(tmp_path):
    store, user = tmp_path / "store", 61_184
    with Service(tmp_path) as service:
        service.upload(browser := service.metrics["browser"], b"\0")
    for path in (store, *store.iterdir()):
        os.chown(path, user, user)
    assert run("backup", tmp_path / "backup", "--store", store).returncode == 0
    assert {path.stat().st_uid for path in store.iterdir()} == {user}
    [delete] = re.findall(r"^sudo (find /var/lib/deniable.*)", MANUAL, re.M)
    delete = shlex.split(delete.replace("/var/lib/deniable", str(store)), comments=True)
    subprocess.run(delete, check=True)
    (store / "notes").touch()
    assert run("restore", tmp_path / "backup", "--store", store).returncode == 0
    assert [path.name for path in store.iterdir() if path.stat().st_uid != user] == ["notes"]
    with Service(tmp_path) as service:
        assert service.reports(browser) == 1


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
@pytest.mark.parametrize("name", ["deniable.service", "shuffler/deniable-shuffler.service"])
def test_systemd_accepts_the_unit_and_rates_it_confined(tmp_path, name):
    used = (
        it
        for it in ("/opt/deniable/bin/deniable", "/bin/kill")
        if it in (DEPLOY / name).read_text()
    )
    (tmp_path / "shuffler").mkdir()
    unit = moved(name, tmp_path, dict.fromkeys(used, sys.executable))
    proxy = moved("deniable-proxy.service", tmp_path, {"/bin/kill": sys.executable})
    verify = ["systemd-analyze", "verify", unit, proxy]
    verified = subprocess.run(verify, capture_output=True, text=True)
    assert verified.returncode == 0
    assert "deniable" not in verified.stderr
    # Exposure runs from 0 to 100, and a unit with no protection scores 96.
    rate = ["systemd-analyze", "security", "--offline=true", "--threshold=20", unit]
    subprocess.run(rate, check=True, capture_output=True)


def test_the_kubernetes_objects_refer_to_each_other_and_run_confined(tmp_path):
    plan = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())
    objects = [
        each
        for name in plan["resources"]
        for each in yaml.safe_load_all((DEPLOY / name).read_text())
    ]
    schemas = pytest.importorskip("kubernetes_validate")

    for each in objects:
        schemas.validate(each, "1.33", strict=True)
    maps = {each["name"]: each["files"] for each in plan["configMapGenerator"]}
    assert all((DEPLOY / name).is_file() for files in maps.values() for name in files)
    pods = {
        each["spec"]["template"]["metadata"]["labels"]["app"]: each["spec"]["template"]["spec"]
        for each in objects
        if "template" in each["spec"]
    }
    for pod in pods.values():
        assert pod["securityContext"]["runAsNonRoot"]
        assert all(each["securityContext"]["readOnlyRootFilesystem"] for each in pod["containers"])
        assert all(v["configMap"]["name"] in maps for v in pod["volumes"] if "configMap" in v)
    for service in (each["spec"] for each in objects if each["kind"] == "Service"):
        containers = pods[service["selector"]["app"]]["containers"]
        names = {port["name"] for each in containers for port in each["ports"]}
        assert {port["targetPort"] for port in service["ports"]} <= names
    aggregator = pods["deniable"]["containers"][0]
    for name in maps["deniable-manifests"]:
        shutil.copy(DEPLOY / name, tmp_path)
    options = serve_options(aggregator["args"], tmp_path)
    assert options["port"] == aggregator["ports"][0]["containerPort"]
    # Every pod would fail /readyz at once.
    assert aggregator["readinessProbe"]["httpGet"]["path"] == "/healthz"
    optional = re.findall(r"# - (--.*)", (DEPLOY / "kubernetes/aggregator.yaml").read_text())
    keys = serve_options(aggregator["args"] + optional, tmp_path)["gateway_keys"]
    mounted = {each["mountPath"]: each["name"] for each in aggregator["volumeMounts"]}
    volumes = {each["name"]: each for each in pods["deniable"]["volumes"]}
    secret = volumes[mounted[str(keys.parent)]]["secret"]
    assert f"generic {secret['secretName']} --from-file={keys.name}" in MANUAL
    assert secret["defaultMode"] == 0o440
    assert pods["deniable"]["securityContext"]["fsGroup"]
    started = {Path(it).name for it in pods["deniable"]["containers"][1]["command"][1:]}
    assert started == set(maps["deniable-nginx"])
    # `backup` and `restore` need a temporary folder, and a way to Redis.
    [admitted] = (
        [each["podSelector"]["matchLabels"]["app"] for each in policy["spec"]["ingress"][0]["from"]]
        for policy in objects
        if (policy["kind"], policy["metadata"]["name"]) == ("NetworkPolicy", "deniable-redis")
    )
    assert re.findall(r"kubectl exec (?:-i )?deploy/(\S+)", MANUAL) == admitted
    for pod in map(pods.get, admitted):
        mounts = {each["mountPath"]: each["name"] for each in pod["containers"][0]["volumeMounts"]}
        assert mounts["/tmp"] in [each["name"] for each in pod["volumes"] if "emptyDir" in each]
