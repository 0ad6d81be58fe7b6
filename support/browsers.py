"""Chromium or Firefox under Playwright, with no way to any host but loopback."""

import shutil
import socket
from contextlib import contextmanager

from support.outside import program

_QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@contextmanager
def launched(playwright, name="chromium", downloads=None):
    """Both call their makers despite their flags. Loopback addresses bypass the refusing proxy.

    Firefox cannot change its colour scheme while it runs, so it is always dark.
    """
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        port = refusing.getsockname()[1]
        if name == "chromium":
            flags = ["--no-first-run", *(f"--disable-{each}" for each in _QUIET)]
            flags.append(f"--proxy-server=127.0.0.1:{port}")
            # The same engine without the browser's own windows, at half the processor time.
            path = shutil.which("chromium-headless-shell") or program(name, name)
            browser = playwright.chromium.launch(
                executable_path=path, args=flags, downloads_path=downloads
            )
        else:
            settings = {"network.proxy.type": 1, "ui.systemUsesDarkTheme": 1}
            settings["dom.events.testing.asyncClipboard"] = True
            for kind in ("http", "ssl"):
                settings |= {
                    f"network.proxy.{kind}": "127.0.0.1",
                    f"network.proxy.{kind}_port": port,
                }
            browser = playwright.firefox.launch(
                channel="moz-firefox",
                executable_path=program("firefox-esr", "firefox-esr"),
                firefox_user_prefs=settings,
                downloads_path=downloads,
            )
        try:
            yield browser
        finally:
            browser.close()
