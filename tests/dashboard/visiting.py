"""Serves the projects' sites, and opens their pages.

Compiling Plotly takes a second, and opening a tab a third of one. So the tests pass their tabs on,
and all tabs share one process of Chromium's, which keeps a compiled script for as long as it comes
from the same address.
"""

import http.server
import os
import threading
import zlib
from collections import defaultdict
from http import HTTPStatus
from pathlib import Path

# A new frame for each page, and the pages of the browser's own toolbar, take a fifth of the time.
# This list replaces Playwright's, of which we need PaintHolding: it drops a page's first clicks.
UNWANTED = "RenderDocument,InitialWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup"
UNWANTED += ",SpareRendererForSitePerProcess,OptimizationHints,MediaRouter,PaintHolding"
OPTIONS = [
    f"--disable-features={UNWANTED}",
    "--process-per-site",
    "--disable-gpu",
    # No request leaves the machine. Playwright's routes could see to that, but turn off the cache.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# Where a tab waits for the next test.
BLANK, BLANK_PAGE = "/blank", b"<link rel=icon href=data:,><script>localStorage.clear()</script>"


class Handler(http.server.SimpleHTTPRequestHandler):
    """A cached file is checked by its content, since the next test has another site here."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def translate_path(self, path):
        number, _, rest = path[1:].partition("/")
        self.directory = self.server.folders.get(number, "/nonexistent")
        return super().translate_path(f"/{rest}")

    def do_GET(self):
        path = self.translate_path(self.path)
        if self.path == BLANK:
            self._answer(BLANK_PAGE, "text/html")
        elif os.path.isfile(path := f"{path}index.html" if path.endswith("/") else path):
            self._answer(Path(path).read_bytes(), self.guess_type(path))
        else:
            self.send_error(HTTPStatus.NOT_FOUND)

    def _answer(self, content, kind):
        tag = f'"{zlib.crc32(content)}"'
        is_cached = self.headers["If-None-Match"] == tag
        self.send_response(HTTPStatus.NOT_MODIFIED if is_cached else HTTPStatus.OK)
        self.send_header("Cache-Control", "no-cache")
        self.send_header("ETag", tag)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        self.wfile.write(b"" if is_cached else content)

    def log_message(self, *arguments):
        pass


class Browser:
    def __init__(self, playwright, program):
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.folders = {}
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()
        self._chromium = playwright.chromium.launch(executable_path=program, args=OPTIONS)
        self._contexts, self._idle = {}, defaultdict(list)

    def take_page(self, color_scheme="light", **options):
        if repr(options) not in self._contexts:
            self._contexts[repr(options)] = self._chromium.new_context(**options)
        context = self._contexts[repr(options)]
        page = self._idle[context].pop() if self._idle[context] else context.new_page()
        page.emulate_media(color_scheme=color_scheme)
        return page

    def give_back(self, page):
        """Nothing that one test has done in a tab may reach the next."""
        page.unroute_all()
        page.goto(self.origin + BLANK)
        page.mouse.move(-1, -1)  # Inside the tab, it would point at something on the next page.
        self._idle[page.context].append(page)

    def close(self):
        self._chromium.close()
        self.server.shutdown()
        self.server.server_close()


class Visits:
    """The pages of one test."""

    def __init__(self, browser):
        self.faults, self._browser, self._listeners, self._numbers = [], browser, {}, {}

    def __call__(self, project, address, site=".asv/html", **options):
        number = self._numbers.setdefault(project.path, str(len(self._numbers)))
        self._browser.server.folders[number] = str(project.path)
        base = f"{self._browser.origin}/{number}/{site}/"
        page = self._browser.take_page(**options)
        self._listeners[page] = {
            "request": lambda x: None if x.url.startswith(base) else self.faults.append(x.url),
            "pageerror": lambda x: self.faults.append(x),
            "console": lambda x: self.faults.append(x.text) if x.type == "error" else None,
        }
        for event, listener in self._listeners[page].items():
            page.on(event, listener)
        page.goto(base + address)
        return page

    def end(self):
        """Return the faults, and whether any markup has run."""
        is_hacked = any(page.evaluate("window.hacked") for page in self._listeners)
        for page, listeners in self._listeners.items():
            for event, listener in listeners.items():
                page.remove_listener(event, listener)
            self._browser.give_back(page)
        self._browser.server.folders.clear()
        return self.faults, is_hacked
