"""Serves the projects' sites, and opens their pages.

Compiling Plotly takes a second, and a page without that a tenth. So all pages share one process of
Chromium's, which keeps the compiled script for as long as it comes from the same address.
"""

import http.server
import threading


class Handler(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        _, number, rest = path.split("/", 2)
        self.directory = self.server.folders.get(number, "/nonexistent")
        return super().translate_path(f"/{rest}")

    def end_headers(self):
        self.send_header("Cache-Control", "no-store")  # The next test has another site here.
        super().end_headers()

    def log_message(self, *arguments):
        pass


class Browser:
    def __init__(self, playwright, program):
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.server.folders = {}
        self.origin = f"http://127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=[0.02]).start()
        options = ["--process-per-site", "--disable-gpu"]
        self._chromium = playwright.chromium.launch(executable_path=program, args=options)
        self._contexts = {}

    def new_page(self, options):
        if repr(options) not in self._contexts:
            context = self._contexts[repr(options)] = self._chromium.new_context(**options)
            context.new_page().goto(f"{self.origin}/none/")  # This keeps the process alive.
        return self._contexts[repr(options)].new_page()

    def forget(self):
        """What one test has stored must not reach the next."""
        self.server.folders.clear()
        for context in self._contexts.values():
            context.pages[0].evaluate("localStorage.clear()")

    def close(self):
        self._chromium.close()
        self.server.shutdown()
        self.server.server_close()


class Visits:
    """The pages of one test."""

    def __init__(self, browser):
        self.faults, self._browser, self._pages, self._numbers = [], browser, [], {}

    def __call__(self, project, address, site=".asv/html", **options):
        number = self._numbers.setdefault(project.path, str(len(self._numbers)))
        self._browser.server.folders[number] = str(project.path)
        base = f"{self._browser.origin}/{number}/{site}/"
        self._pages.append(page := self._browser.new_page(options))
        page.route(
            lambda url: not url.startswith(base),
            lambda route: (self.faults.append(route.request.url), route.abort()),
        )
        page.on("pageerror", self.faults.append)
        page.on("console", lambda x: self.faults.append(x.text) if x.type == "error" else None)
        page.goto(base + address)
        return page

    def end(self):
        """Return the faults, and whether any markup has run."""
        is_hacked = any(page.evaluate("window.hacked") for page in self._pages)
        faults = list(self.faults)
        for page in self._pages:
            page.close()
        self._browser.forget()
        return faults, is_hacked
