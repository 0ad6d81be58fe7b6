"""A browser, and a real aggregator that holds three days of small metrics.

DENIABLE_BROWSER=firefox replaces Chromium. DENIABLE_PROXIED=1 puts the aggregator on Redis, behind
nginx with a path prefix.
"""

import copy
import os
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from deniable import load_manifest
from support.browsers import launched
from support.manifests import write_manifest
from support.processes import TOKEN, Server
from support.redis import RedisServer
from support.service import Service
from tests.service.dashboard.browsing import BROWSER, MARKUP, READ_TOKEN, Tab, send
from tests.service.dashboard.fleet import FIRST, fill
from tests.service.dashboard.proxied import under_a_prefix

PROXIED = bool(os.environ.get("DENIABLE_PROXIED"))  # read now, since the tests clear such names
METRICS = """
[metrics.dark]
type = "boolean"
epsilon = 2
segments = ["en", "fr"]
description = "Is <b>dark</b> mode on?"

[metrics.browser]
type = "category"
values = ["Chrome", "Safari", "Lynx"]
epsilon = 2

[metrics.word]
type = "string"
epsilon = 4
parameters = { width = 4096 }

[metrics.found]
type = "string"
discover = true
max_bytes = 6
epsilon = 6
parameters = { width = 1024 }

[metrics.minutes]
type = "number"
min = 0
max = 100
epsilon = 2

[metrics.delay]
type = "histogram"
edges = [0, 10, 20, 30]
epsilon = 3

[metrics.machine]
type = "table"
fields = { arch = ["arm", "x86"], os = ["Linux", "macOS"], plan = ["free", "paid"] }
epsilon = 4

[metrics.flags]
type = "set"
values = ["--all", "--json", "--quiet"]
max_items = 2
mechanism = "listed_wheel"
epsilon = 4

[metrics.town]
type = "hierarchy"
levels = ["country", "city"]
candidates = "towns.csv"
parameters = { width = 512 }
epsilon = 4

[metrics.place]
type = "location"
precision = 2
parameters = { width = 512 }
epsilon = 4

[metrics.unsent]
type = "boolean"
epsilon = 1
"""
EARLIER = '[metrics.browser]\ntype = "category"\nvalues = ["Mosaic", "Netscape"]\nepsilon = 3'
GONE = '\n[metrics.gone]\ntype = "boolean"\nepsilon = 1\nretired = true'

# The gap is on purpose: a day without reports is not a day of zeros.
DAYS_AGO = (3, 1, 0)
DEVICES = 4000


def _weights(name, days_ago, segment):
    machines = [("arm", "macOS", "paid"), ("x86", "Linux", "free"), ("x86", "Linux", "paid")]
    machines = [dict(zip(("arch", "os", "plan"), each, strict=True)) for each in machines]
    dark = (0.7 if segment == "en" else 0.3) - (0.2 if days_ago == 3 else 0)
    return {
        "dark": ([True, False], [dark, 1 - dark]),
        "browser": (["Chrome", "Safari"], [3, 1]),
        "word": ([MARKUP, "=1+1", "café, crème", "w49999"], [4, 3, 2, 1]),
        "found": (["hello", "elephants"], [2, 1]),
        "minutes": ([20.0, 60.0], [1, 1]),
        "delay": ([5.0, 15.0, 25.0, 99.0], [3, 4, 1, 2]),
        "flags": ([["--all"], ["--all", "--json"], []], [2, 2, 1]),
        "town": ([["US", MARKUP], ["US", "Elsewhere"], ["FR", "Paris"]], [4, 2, 4]),
        "place": ([(-17, 179), (-17, -179)], [2, 1]),
        "machine": (machines, [5, 3, 2]),
    }.get(name)


@pytest.fixture(scope="package")
def site(tmp_path_factory):
    with ExitStack() as stack:
        yield _site(tmp_path_factory.mktemp("dashboard"), stack)


def _site(folder, stack):
    manifest = write_manifest(folder, EARLIER + GONE)
    store = stack.enter_context(RedisServer(folder)).url if PROXIED else folder / "store"
    arguments = (manifest, "--store", store)
    with Server(*arguments) as server:
        earlier = load_manifest(manifest).metrics["browser"]
        send(server, earlier, (["Mosaic"], [1]), 500, 5)
    (folder / "towns.csv").write_text(f"country,city\nUS,{MARKUP}\nFR,Paris\n")
    metrics = load_manifest(write_manifest(folder, METRICS)).metrics
    server = stack.enter_context(Server(*arguments, env={"DENIABLE_READ_TOKEN": READ_TOKEN}))
    direct = copy.copy(server)  # keeps its own address: a proxy rewrites or refuses some paths
    if PROXIED:
        server.url = stack.enter_context(under_a_prefix(folder, server.url))
    for name, metric in metrics.items():
        for days_ago in DAYS_AGO:
            for segment in metric.segments or [None]:
                if weights := _weights(name, days_ago, segment):
                    send(server, metric, weights, DEVICES, days_ago, segment)
    return SimpleNamespace(server=server, direct=direct, metrics=metrics, earlier=earlier)


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=60_000)
    downloads = tmp_path_factory.mktemp("downloads")
    with sync_playwright() as playwright, launched(playwright, BROWSER, downloads) as running:
        # A spinner that turns would keep a core busy.
        options = {"permissions": ["clipboard-read", "clipboard-write"], "reduced_motion": "reduce"}
        context = running.new_context(**options if BROWSER == "chromium" else {})
        yield SimpleNamespace(context=context, downloads=downloads)


@pytest.fixture
def new_tab(browser, site):
    """Opens tabs that are not signed in. Each must end with no script error or policy violation."""
    tabs = []

    def make(url=site.server.url, token=TOKEN):
        tabs.append(Tab(browser, url, token))
        return tabs[-1]

    yield make
    for each in tabs:
        each.page.close()
    assert [fault for each in tabs for fault in each.faults] == []


@pytest.fixture
def tab(new_tab):
    return new_tab()


@pytest.fixture(scope="package")
def fleet(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("fleet"), FIRST, late_days=120, retention_days=200) as it:
        fill(it)
        yield it


@pytest.fixture(scope="package")
def fleet_tab(browser, fleet):
    """Tests share it, since loading the page costs more than most of them do."""
    tab = Tab(browser, f"http://127.0.0.1:{fleet.port}", TOKEN)
    tab.page.clock.install()
    yield tab
    tab.page.close()


@pytest.fixture(params=[1280, 360], ids=["desk", "phone"])
def reader(request, fleet_tab):
    """A tab on the fleet. Nothing may be wider than its screen."""
    page, faults = fleet_tab.page, fleet_tab.faults
    page.set_viewport_size({"width": request.param, "height": 700})
    faults.clear()
    yield fleet_tab
    page.unroute_all()
    assert page.evaluate("document.documentElement.scrollWidth") <= request.param
    page.goto(f"{fleet_tab.url}/#metric=")  # so that the next test's page starts afresh
    assert faults == []
