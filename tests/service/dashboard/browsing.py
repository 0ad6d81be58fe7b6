"""A browser tab on the dashboard."""

import csv
import datetime
import os
import re
from pathlib import Path
from urllib.parse import urlencode

from deniable_aggregator.engine.settings import utc_today
from deniable_aggregator.lab.simulation import Simulation
from deniable_aggregator.model.population import Population
from support.redis import wait_until

BROWSER = os.environ.get("DENIABLE_BROWSER", "chromium")
MARKUP = "<script>document.title='ran'</script><img src=x>"
READ_TOKEN = "a+read/only+token-for-the-tests="


def day(days_ago):
    return (utc_today() - datetime.timedelta(days_ago)).isoformat()


def numbers(text):
    found = re.findall(r"−?\d[\d,]*(?:\.\d+)?", text)
    return [float(each.replace("−", "-").replace(",", "")) for each in found]


def send(server, metric, weights, devices, days_ago, segment=None):
    for batch in Simulation(metric, Population(*weights), devices, seed=days_ago).batches():
        assert server.upload(metric, batch, day=day(days_ago), segment=segment)[0] == 200


def pass_time(page, until):
    """For a page whose clock is installed. Each jump makes the page give up on its requests, so
    the pauses grow until a slow machine can answer within one."""
    for milliseconds in range(100, 3500, 100):
        page.clock.fast_forward(61_000)
        page.wait_for_timeout(milliseconds)
        if until():
            return
    raise AssertionError("the page did not notice")


class Tab:
    def __init__(self, browser, url, token):
        self.url, self.token, self._downloads = url, token, browser.downloads
        self.faults = []
        self.page = page = browser.context.new_page()
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._logged)
        page.on("request", self._requested)

    def _logged(self, message):
        # The browser logs every refused request, and the tests cause some.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    def _requested(self, request):
        if not request.url.removeprefix("blob:").startswith(self.url + "/"):
            self.faults.append(f"asked another host for {request.url}")
        if self.token and self.token in request.url.partition("#")[0]:
            self.faults.append("put the token in a URL")

    def open(self, metric=None, **view):
        """Follow a sign-in link to this view, and wait until all of it is drawn."""
        view = {"app": "notes", "metric": metric, **view} if metric else view
        view |= {"token": self.token} if self.token else {}
        self.page.goto(f"{self.url}/#{urlencode(view, doseq=True)}")
        return self.settle()

    def settle(self):
        self.page.locator("h1, .message").first.wait_for()
        for unfinished in (".loading", ".chart:empty"):
            self.page.locator(unfinished).first.wait_for(state="detached")
        return self.page

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(label=option)
        self.settle()

    def text(self, selector="main"):
        return " ".join(self.page.locator(selector).first.inner_text().split())

    def rows(self, card="picture"):
        """The words in each cell of each row of a card's table."""
        return self.page.locator(f"#{card} tbody tr").evaluate_all(
            "rows => rows.map(row => [...row.cells].map(cell => cell.innerText).filter(Boolean))"
        )

    def figures(self, card):
        """The rows behind a chart, which are drawn a moment after their fold is opened."""
        self.page.locator(f"#{card} summary").click()
        self.page.locator(f"#{card} table").wait_for()
        return self.rows(card)

    def download(self, button="Download CSV"):
        with self.saved(button).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def saved(self, button):
        """Playwright is not told of Firefox's downloads, so there the folder is watched."""
        click = self.page.get_by_role("button", name=button).first.click
        if BROWSER == "chromium":
            with self.page.expect_download() as saved:
                click()
            return Path(saved.value.path())
        for old in self._downloads.iterdir():
            old.unlink()

        def arrived():
            """Firefox makes an empty file first, and then moves the whole one onto it."""
            return [
                it
                for it in self._downloads.glob("*.csv")
                if os.path.exists(it) and it.stat().st_size
            ]

        click()
        wait_until(arrived, "the download arrives")
        return arrived()[0]
