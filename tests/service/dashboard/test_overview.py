"""Finding a metric among many, what the overview points out, and what the page notices itself."""

import datetime
import signal

import pytest
from playwright.sync_api import expect

from deniable_aggregator.storage.refused import add_refused
from support.manifests import write_manifest
from support.processes import Server
from support.service import TODAY, Service
from tests.service.dashboard.browsing import numbers, pass_time
from tests.service.test_changed import BOOLEAN, send

pytestmark = pytest.mark.slow

NAMED = ("steady", "moved", "stopped", "flooded", "sparse")
METRICS = "".join(BOOLEAN.format(name) for name in (*NAMED, *(f"m{n}" for n in range(194))))
METRICS += BOOLEAN.format("zeta") + 'period = "month"\ndescription = "Is Łódź home?"\n'


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("many"), METRICS, late_days=60) as service:
        for ago in range(15):
            send(service, "steady", ago, 1000)
            send(service, "moved", ago, 1000, 0.6 if ago <= 7 else 0.2)
            send(service, "flooded", ago, 5000 if ago == 1 else 1000)
            send(service, "stopped", ago + 4, 1000)
        for ago in range(28):
            send(service, "sparse", ago, 30)
        send(service, "zeta", 45, 700)
        add_refused(service.store, "notes", {("sparse", str(TODAY)): 12}, TODAY)
        send(service, "zeta", 3, 500)
        service.url = f"http://127.0.0.1:{service.port}"
        yield service


def test_what_needs_a_look_comes_first_and_links_to_its_evidence(new_tab, many):
    tab = new_tab(many.url)
    page = tab.open()
    expect(page.locator("#tally")).to_have_text(
        "200 metrics 1 stopped 1 refused 1 jumped 1 changed"
    )
    assert page.locator("#metrics h3").all_inner_texts()[:4] == [
        "stopped",
        "sparse",
        "flooded",
        "moved",
    ]
    assert "12 uploads on Jun 15 came from an address over" in tab.text(".finding.refused")
    assert "Monthly active installs 500 so far this month; 700 in May" in tab.text(".installs")
    assert "5,000 reports on Jun 14, against a usual 1,000" in tab.text(".finding.jumped")
    assert numbers(tab.text(".finding.changed"))[0] == pytest.approx(40, abs=4)
    page.locator(".finding.changed a").click()
    expect(page.locator("#comparison")).to_contain_text("The difference is more than noise")


def test_the_keyboard_finds_a_metric_from_any_page(new_tab, many):
    tab = new_tab(many.url)
    page = tab.open("steady")
    page.keyboard.press("/")
    expect(page.locator("#find")).to_be_focused()
    page.keyboard.type("m19")
    expect(page.locator("#tally")).to_contain_text("5 of 200")
    for _ in range(2):
        page.keyboard.press("ArrowDown")
    expect(page.get_by_role("link", name="m190")).to_be_focused()
    page.keyboard.press("/")
    page.locator("#find").fill(" LODZ ")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Is Łódź home?")


@pytest.mark.parametrize(
    ("metric", "interval"), [("steady", "day"), ("sparse", "week"), ("zeta", "month")]
)
def test_a_trend_opens_at_an_interval_that_can_be_read(new_tab, many, metric, interval):
    expect(new_tab(many.url).open(metric).get_by_label("Interval")).to_have_value(interval)


def test_the_page_notices_a_new_day(new_tab, tmp_path):
    with Service(tmp_path, BOOLEAN.format("steady")) as service:
        send(service, "steady", 0, 10)
        tab = new_tab(f"http://127.0.0.1:{service.port}")
        tab.page.clock.install()
        assert "Last report today" in tab.open().inner_text(".volume")
        service.day = TODAY + datetime.timedelta(1)
        pass_time(tab.page, lambda: "Last report yesterday" in tab.text())


def test_the_page_notices_a_hung_server_and_its_recovery(new_tab, tmp_path):
    manifest = write_manifest(tmp_path, BOOLEAN.format("steady"))
    with Server(manifest, "--store", tmp_path / "store") as server:
        tab = new_tab(server.url)
        tab.page.clock.install()
        banner = tab.open().locator("#outage")
        server.process.send_signal(signal.SIGSTOP)
        try:
            pass_time(tab.page, banner.is_visible)
            assert "is not answering" in banner.inner_text()
        finally:
            server.process.send_signal(signal.SIGCONT)
        pass_time(tab.page, banner.is_hidden)
        expect(tab.page.get_by_role("heading", level=1)).to_have_text("Overview")
