"""However a process forks or ends, each event is kept once or counted as lost."""

import os
import socket
import sqlite3
import subprocess
import sys
import threading
import urllib.request
from contextlib import closing

import pytest
import xxhash

import deniable
import deniable_shared
from support.outside import program
from tests.sdk.support import HANG, LONG, boolean, table, wait_until

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
MANY = boolean(reports_per_day=100)
RUNS = table("runs", type='"event"', period='"run"', epsilon=1, reports_per_day=9)


def kept_and_dropped(device):
    status = device.client(consent=None).status()
    return status.metrics["flag"].reports_today, status.dropped


def run_bare(device, code, *options):
    """A script that has imported nothing yet. `MAKE` stands for a new client."""
    make = f"deniable.Client({str(device.manifest)!r}, **{device.options()!r})"
    script = device.folder / "app.py"
    script.write_text(code.replace("MAKE", make))
    done = subprocess.run([sys.executable, script, *options], capture_output=True, timeout=LONG)
    assert (done.returncode, done.stderr) == (0, b"")


@pytest.mark.slow
@pytest.mark.parametrize(
    "code",
    [
        "atexit.register(lambda: client.record('flag', True))\nimport deniable\nclient = MAKE",
        "@atexit.register\ndef bye():\n global client\n import deniable\n"
        " client = MAKE\n client.record('flag', True)",
        "@atexit.register\ndef bye():\n import deniable\n MAKE.record('flag', True)",
        "atexit.register(os._exit, 0)\nimport deniable\nclient = MAKE\nclient.record('flag', True)",
    ],
    ids=["registered before the import", "imports", "imports and lets go", "ends the process"],
)
def test_an_exit_handler_that_runs_after_ours_loses_nothing(device, collector, code):
    run_bare(device, f"import atexit, os\n{code}")
    assert len(collector.received()) == 1


@pytest.mark.slow
def test_a_late_event_is_stored_though_sending_used_up_the_deadline(device, collector):
    device.install(MANY)
    collector.answer = HANG
    code = """
        runtime.policy.late_event_share = 10
        client = make(exit_timeout=0.1)
        client.record("flag", True)
        client.status()
        client._worker.wind_down()
        client.record("flag", True)
    """
    device.script(code)
    assert kept_and_dropped(device) == (2, {})


def test_events_that_exit_cannot_store_are_counted(device):
    device.install(boolean(reports_per_day=2))
    device.run()
    (device.state / "pending").write_text("a file where the folder should be")
    with closing(sqlite3.connect(device.state / "state.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        code = "client = make(); [client.record('flag', True) for _ in range(3)]"
        for _ in range(2):
            device.script(code, exit_timeout=0.05)
    with (device.state / "lost").open("ab") as file:
        file.write(b"\xff 1\n\x1b[2J 1\ncut_short -1\ncut")
    assert kept_and_dropped(device) == (0, {"cut_short": 6})


@pytest.mark.slow
def test_exit_waits_for_a_write_that_has_begun(device):
    code = """
        import threading
        from deniable._state import device
        client, save, writing = make(exit_timeout=0), device._save, threading.Event()
        client.status()
        runtime.policy.caller_patience = 0
        device._save = lambda state: (writing.set(), time.sleep(0.3), save(state))
        client.record("flag", True)
        writing.wait()
    """
    device.script(code)
    assert kept_and_dropped(device) == (1, {})


def test_a_long_exit_timeout_outwaits_a_crowd(device):
    device.run()
    device.policy.background_patience = 0.01
    with closing(sqlite3.connect(device.state / "state.db", check_same_thread=False)) as other:
        other.execute("BEGIN EXCLUSIVE")
        release = threading.Timer(0.3, other.rollback)
        with device.client() as client:
            client.record("flag", True)
            release.start()
        release.join()
    assert kept_and_dropped(device) == (1, {})


def test_an_exit_with_no_time_at_all_keeps_each_event_once(device):
    device.install(MANY)
    code = """
        client = make()
        for _ in range(20):
            client.record("flag", True)
            time.sleep(0.001)
    """
    for _ in range(3):
        device.script(code, exit_timeout=0)
    assert kept_and_dropped(device) == (60, {})


POOL = """
import multiprocessing, sys, deniable
client = MAKE
def task(_):
    client.record("flag", True)
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(task, range(4), chunksize=1)
"""


@pytest.mark.slow
@pytest.mark.parametrize("method", ["spawn", pytest.param("fork", marks=posix)])
def test_a_pool_that_kills_its_workers_keeps_their_events(device, method):
    device.install(MANY)
    run_bare(device, f"import warnings; warnings.simplefilter('ignore')\n{POOL}", method)
    status = device.run()
    assert status.sent + sum(upload.reports for upload in status.waiting) == 4


@posix
def test_a_pool_that_kills_its_workers_keeps_events_that_missed_the_lock(device):
    device.run()
    code = """
        import multiprocessing
        client = make()
        def task(_):
            client.record("flag", True)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            pool.map(task, [0])
    """
    with closing(sqlite3.connect(device.state / "state.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        device.script(code, exit_timeout=0.05)
    assert kept_and_dropped(device) == (1, {})


def test_exit_sends_what_another_process_has_left_since_the_last_commit(device, collector):
    client = device.client()
    client.status()
    device.script("client = make(); client.record('flag', True); client.status(); os._exit(0)")
    client.close()
    assert len(collector.received()) == 1


@pytest.mark.slow
@posix
def test_a_pool_is_not_held_up_by_a_locked_state(device):
    device.install(table("total", type='"number"', min=0, max=9, epsilon=1, combine='"sum"'))
    device.run()
    code = """
        import multiprocessing
        runtime.policy.background_patience = 3600
        client = make()
        def task(_):
            client.record("total", 1)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(len(pool.map(task, range(1000), chunksize=1)))
    """
    with closing(sqlite3.connect(device.state / "state.db")) as other:
        other.execute("BEGIN EXCLUSIVE")
        assert device.script(code, exit_timeout=0.2) == "1000"


@pytest.mark.slow
@posix
def test_a_fork_that_skips_pythons_hooks_is_noticed(device, collector):
    device.install(MANY)
    code = """
        import ctypes
        client = make()
        client.record("flag", True)
        client.flush(60)
        fork, idle = ctypes.PyDLL(None).fork, {"<module>", "Worker._commit", "Worker._send_forever"}
        sys.setswitchinterval(60)  # nothing will wait for our threads, so they must stay idle
        while not {it.f_code.co_qualname for it in sys._current_frames().values()} <= idle:
            time.sleep(0.001)
        if not fork():
            client.record("flag", True)
            os._exit(not client.flush(60))
        print(os.wait()[1])
    """
    assert device.script(code) == "0"
    assert len(collector.received()) == 2


@posix
def test_a_fork_waits_for_the_first_uploads_imports(device, collector):
    device.install(MANY)
    code = """
        import threading
        importing = threading.Event()
        class Slow:
            def find_spec(self, name, *_):
                if name == "http.client" and not importing.is_set():
                    importing.set()
                    time.sleep(0.1)
        sys.meta_path.insert(0, Slow())
        type(runtime.policy).caller_patience = 60
        client = make()
        client.record("flag", True)
        threading.Thread(target=client.flush, args=(60,)).start()
        importing.wait()
        if not os.fork():
            os._exit("http.client" not in sys.modules)
        print(os.wait()[1])
    """
    assert device.script(code) == "0"


@pytest.mark.slow
@posix
def test_on_macos_nothing_asks_the_system_around_a_fork(device, collector):
    """Imitated: a call that would be unsafe there ends the process."""
    device.install(MANY)
    code = """
        import socket, threading, urllib.request
        sys.platform, parent = "darwin", os.getpid()
        type(runtime.policy).caller_patience = 60
        urllib.request.getproxies = urllib.request.proxy_bypass = lambda *_: os._exit(3)
        look_up, began, ended = socket.getaddrinfo, threading.Event(), threading.Event()
        def watched(*arguments, **options):
            if os.getpid() != parent:
                os._exit(4)
            began.set()
            time.sleep(0.1)
            ended.set()
            return look_up(*arguments, **options)
        socket.getaddrinfo = watched
        client = make()
        client.record("flag", True)
        flushing = threading.Thread(target=client.flush, args=(60,))
        flushing.start()
        began.wait()
        if not os.fork():
            client.record("flag", True)
            client.flush(60)
            os._exit(not (ended.is_set() and "macOS" in client.status().problem))
        print(os.wait()[1])
        flushing.join()
    """
    assert device.script(code) == "0"
    assert len(collector.received()) == 2  # the parent sends the child's


SITE = """
import deniable
deniable.Client._runtime.policy.send_delay = (600, 600)
client = MAKE
client.record("flag", True)
def application(environ, start_response):
    client.record("flag", True)
    if environ["PATH_INFO"] == "/flush":
        client.flush(60)
    start_response("200 OK", [("Content-Length", "0")])
    return [b""]
"""


@pytest.mark.slow
@posix
@pytest.mark.skipif(sys.version_info[:2] != (3, 11), reason="Debian's uWSGI has Python 3.11")
@pytest.mark.parametrize("options", ["--master", "--master --enable-threads", ""])
def test_uwsgi_keeps_the_events_of_its_workers_and_of_loading(device, collector, options):
    uwsgi = program("uwsgi_python311", "uwsgi-plugin-python3")
    device.install(MANY, boolean("padded", idle="false"), RUNS)
    make = f"deniable.Client({str(device.manifest)!r}, **{device.options()!r})"
    (device.folder / "site.wsgi").write_text(SITE.replace("MAKE", make))
    folders = [os.path.dirname(it.__path__[0]) for it in (deniable, deniable_shared, xxhash)]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = f"{uwsgi} --http-socket fd://{listener.fileno()} --wsgi-file site.wsgi -p 2"
        server = subprocess.Popen(
            [*command.split(), "--die-on-term", *options.split()],
            cwd=device.folder,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            pass_fds=[listener.fileno()],
            start_new_session=True,
        )
        try:
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            for path in "/" * 5:
                urllib.request.urlopen(url + path, timeout=LONG).close()
            reader = deniable.Client(device.manifest, **device.options(consent=None))
            wait_until(lambda: reader.status().metrics["flag"].reports_today == 6)
            urllib.request.urlopen(f"{url}/flush", timeout=LONG).close()
        finally:
            os.killpg(server.pid, 9)
            server.wait()
    assert len(collector.received("flag")) == 7
    assert reader.status().metrics["padded"].reports_today == 1
    wait_until(lambda: reader.status().metrics["runs"].reports_today == 2)  # the workers, killed
