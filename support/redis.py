"""Real Redis servers on loopback, as context managers with a `url` to give to `--store`."""

import socket
import subprocess
import time

import redis

from support.outside import program


def free_port():
    """Linux gives it to nobody else for a minute, since a connection to it is in TIME_WAIT."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(address := listener.getsockname()):
            listener.accept()[0].close()
        return address[1]


def wait_until(condition, what, seconds=90):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"timed out waiting until {what}"
        time.sleep(0.02)


class RedisServer:
    """One durable server. Keywords are its settings, with `_` for `-`.

    `tls` is the paths of a certificate, its key and their authority.
    """

    def __init__(self, folder, *, password=None, tls=None, **settings):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port = folder, free_port()
        self._settings = {"appendonly": "yes", "appendfsync": "always", "save": "", **settings}
        options = {}
        if password:
            self._settings["requirepass"] = password
        if tls:
            certificate, key, authority = map(str, tls)
            self._settings |= {"tls_cert_file": certificate, "tls_key_file": key}
            self._settings |= {"tls_ca_cert_file": authority, "tls_auth_clients": "no"}
            options = {"ssl": True, "ssl_ca_certs": authority, "ssl_check_hostname": False}
        self._tls = bool(tls)
        # Another test can take a free port before the server does.
        for _ in range(5):
            self.client = redis.Redis(
                "127.0.0.1", self.port, password=password, retry=None, socket_timeout=60, **options
            )
            if self.start():
                break
            self.port = free_port()
        else:
            raise RuntimeError(f"redis-server did not start:\n{self._log()}")
        login = f":{password}@" if password else ""
        self.url = f"redis{'s' if tls else ''}://{login}127.0.0.1:{self.port}"

    def _log(self):
        return (self.folder / "redis.log").read_text(errors="replace")

    def start(self):
        """Start, or start again on the same port and data. False if the port was taken."""
        settings = {"bind": "127.0.0.1", "dir": self.folder, **self._settings}
        settings |= {"port": 0, "tls_port": self.port} if self._tls else {"port": self.port}
        if "cluster_enabled" in settings:
            self.bus_port = settings["cluster_port"] = free_port()
        command = [program("redis-server", "redis-server")]
        for name, value in settings.items():
            command += [f"--{name.replace('_', '-')}", str(value)]
        with (self.folder / "redis.log").open("wb") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        wait_until(
            lambda: "Ready to accept" in self._log() or self.process.poll() is not None,
            "Redis starts",
        )
        return self.process.poll() is None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def restart(self):
        self.kill()
        wait_until(self.start, "Redis has its port back")

    def flush(self):
        self.client.flushall()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.client.close()
        self.kill()


class RedisCluster:
    """Three primaries that share the slots."""

    def __init__(self, folder, **settings):
        self.nodes = []
        if settings.get("tls"):
            settings["tls_cluster"] = "yes"
        try:
            for number in range(3):
                node = RedisServer(folder / str(number), cluster_enabled="yes", **settings)
                self.nodes.append(node)
                slots = (number * 16384 // 3, (number + 1) * 16384 // 3 - 1)
                node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", *slots)
                node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", number + 1)
                for other in self.nodes[:-1]:
                    address = ("127.0.0.1", other.port, other.bus_port)
                    node.client.execute_command("CLUSTER", "MEET", *address)
            wait_until(self.healthy, "the cluster forms")
        except BaseException:
            self.__exit__()
            raise
        self.url = self.nodes[0].url.replace("://", "+cluster://")

    def healthy(self):
        states = (node.client.execute_command("CLUSTER INFO") for node in self.nodes)
        return all(state["cluster_state"] == "ok" for state in states)

    def flush(self):
        for node in self.nodes:
            node.flush()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        for node in self.nodes:
            node.__exit__()
