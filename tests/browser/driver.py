"""A dashboard server on this computer, and a browser tab that uses it as a person would."""

import io
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

import numpy as np
import pandas
import psutil
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect

from cartcore.ui.visitors import TOKEN_COOKIE

ROOT = Path(__file__).resolve().parents[2]
PATIENCE_S = 120

expect.set_options(timeout=PATIENCE_S * 1000)


def launch_chromium(playwright):
    names = ("chromium", "chromium-browser", "google-chrome")
    found = next(filter(None, map(shutil.which, names)), None)
    # Without a GPU, Chromium would emulate one for all drawing, at several times the cost.
    return playwright.chromium.launch(executable_path=found, args=["--disable-gpu"])


class Server:
    """`cartcore app` on a free port, with its saved work, log and temporary files apart."""

    def __init__(self, folder, **environment):
        self.data, self.temporary, self.log = folder / "data", folder / "tmp", folder / "server.log"
        self.temporary.mkdir(parents=True, exist_ok=True)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.command = [sys.executable, "-m", "cartcore", "app", f"--port={port}", "--no-browser"]
        folders = {"CARTCORE_DATA": str(self.data), "TMPDIR": str(self.temporary)}
        self.environment = os.environ | folders | environment

    def __enter__(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.command, env=self.environment, cwd=self.log.parent, stdout=log, stderr=log
            )
        deadline = time.monotonic() + PATIENCE_S
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                build_opener(ProxyHandler({})).open(f"{self.url}/_stcore/health").close()
                return self
            except (URLError, ConnectionError):
                time.sleep(0.1)
        self.kill()
        raise RuntimeError(f"The server did not start:\n{self.log.read_text()}")

    def __exit__(self, *exception):
        self.kill()

    @property
    def link(self):
        """The one that the command printed."""
        return re.search(r"http://\S+token=\w+", self.log.read_text())[0]

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        """The server answers nothing for as long as the block lasts."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    @contextmanager
    def without_room(self):
        """No file of the server's can grow, as on a full disk."""
        process = psutil.Process(self.process.pid)
        limits = process.rlimit(psutil.RLIMIT_FSIZE)
        process.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
        try:
            yield
        finally:
            process.rlimit(psutil.RLIMIT_FSIZE, limits)

    def restart(self):
        self.kill()
        self.__enter__()


class Tab:
    """One tab. `page` is Playwright's; `requests` and `errors` record all that it did."""

    def __init__(self, context, server, stranger=False):
        """Unless it is a `stranger`'s, the browser is one that has used the printed link."""
        self.server = server
        if not stranger:
            token = server.link.rpartition("=")[2]
            context.add_cookies([{"name": TOKEN_COOKIE, "value": token, "url": server.url}])
        self.page = context.new_page()
        self.page.set_default_timeout(PATIENCE_S * 1000)
        self.log_start = len(server.log.read_text())
        self.requests, self.errors = [], []
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.on("websocket", lambda connection: self.requests.append(connection.url))
        self.page.on("pageerror", lambda error: self.errors.append(str(error)))
        self.page.on("dialog", lambda dialog: dialog.accept())
        self.main = self.page.get_by_test_id("stMain")
        self.uploader = self.page.locator("input[type=file]:not([webkitdirectory])").first
        self.viewer = self.page.locator(".viewer").first

    def open(self, path=""):
        """Follow a link from outside, which starts a new visit."""
        if self.page.url.startswith(self.server.url):
            self.page.evaluate("sessionStorage.removeItem('cartcore-visit')")
        self.page.goto(f"{self.server.url}/{path}")
        expect(self.main.locator("h1")).to_be_visible()
        return self.settle()

    def reload(self):
        self.page.reload()
        expect(self.main.locator("h1")).to_be_visible()
        return self.settle()

    def go_to(self, title):
        """Change page in the sidebar."""
        link = self.page.get_by_test_id("stSidebarNavLink").filter(has_text=re.compile(title))
        link.click()
        expect(link).to_have_attribute("aria-current", "page")
        heading = self.main.locator("h1").filter(has_text=title)
        expect(heading.or_(self.page.get_by_test_id("stException")).first).to_be_visible()
        return self.settle()

    def settle(self):
        """Wait until the script has stopped running, and check that it did not crash."""
        self.page.wait_for_selector('[data-test-script-state="notRunning"]')
        assert not self.page.get_by_test_id("stException").count(), self.server.log.read_text()
        return self

    def button(self, name):
        """The button whose label ends so. An icon's name may come before."""
        return self.page.get_by_role("button", name=re.compile(f"{re.escape(name)}$")).first

    def open_sample(self):
        self.button("Open the sample knee").click()
        expect(self.page.get_by_text("Simulated knee", exact=False).first).to_be_visible()
        expect(self.page.get_by_test_id("stSidebar")).to_contain_text("Open:")
        return self.settle()

    def upload(self, *paths):
        """Give files to the page's first uploader, and wait for their image."""
        self.uploader.set_input_files(list(paths))
        return self.wait_for_image()

    def add_reference(self, path):
        """On the Load page."""
        self.page.get_by_text("Reference, if you have one").click()
        self.page.locator("input[type=file]").last.set_input_files(path)
        expect(self.main).to_contain_text("In use:")
        return self.settle()

    def wait_for_image(self):
        expect(self.viewer).to_have_attribute("aria-busy", "false")
        return self.settle()

    def download(self, name):
        with self.page.expect_download() as started:
            self.button(name).click()
        return Path(started.value.path()).read_bytes()

    def table(self, name):
        return pandas.read_csv(io.BytesIO(self.download(name)))

    def choose(self, label, option):
        """Pick from a drop-down list, which shuts again if the page is still moving under it."""
        deadline = time.monotonic() + PATIENCE_S
        while True:
            self.page.get_by_role("combobox", name=label).click()
            try:
                return self.page.get_by_role("option", name=option).click(timeout=5000)
            except PlaywrightTimeout:
                if time.monotonic() > deadline:
                    raise
                self.press("Escape")

    def edit(self, target):
        """Open the editor on a method, or on "Manual tracing"."""
        self.go_to("Edit").choose("Work on", re.compile(f"^{target}(,|$)"))
        expect(self.viewer.locator("figcaption")).to_contain_text(
            target.split()[-1], ignore_case=True
        )
        expect(self.viewer.locator(".tools")).to_be_visible()
        self.viewer.focus()
        return self.wait_for_image()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, *pixels):
        for pixel in pixels:
            self.page.mouse.click(*self.place(*pixel))

    def labels_on_view(self, panel=0):
        """The label of every pixel of the slice on view, as the browser has it."""
        flat = self.ask_viewer(f"viewer.panels[{panel}].layer.mask(viewer.scan.slice).join('')")
        labels = np.frombuffer(flat.encode(), np.uint8) - ord("0")
        return labels.reshape(-1, self.ask_viewer("viewer.geometry.columns"))

    def ask_viewer(self, expression):
        """Evaluate JavaScript in which `viewer` is the page's first viewer."""
        return self.viewer.evaluate(f"root => (viewer => {expression})(root.parentNode.viewer)")

    def wait_in_viewer(self, condition):
        self.page.wait_for_function(
            f"root => (viewer => {condition})(root.parentNode.viewer)",
            arg=self.viewer.element_handle(),
            polling=100,
        )
        return self.settle()

    def place(self, row, column):
        """Where in the window the first panel shows this pixel."""
        self.viewer.locator("canvas").first.scroll_into_view_if_needed()
        x, y = self.ask_viewer(f"viewer.panels[0].projection()([{row}, {column}])")
        box = self.viewer.locator("canvas").first.bounding_box()
        return box["x"] + x, box["y"] + y

    def drag(self, *pixels, button="left"):
        """Press at the first (row, column), move through the others, and let go."""
        first, *others = (self.place(*pixel) for pixel in pixels)
        self.page.mouse.move(*first)
        self.page.mouse.down(button=button)
        for place in others:
            self.page.mouse.move(*place)
        self.page.mouse.up(button=button)

    def show_slice(self, number):
        self.viewer.get_by_role("slider", name="Slice").fill(str(number))
        expect(self.viewer.locator("output")).to_contain_text(f"Slice {number} of")

    def wait_for_outlines(self, *titles):
        """Until the panels are these, and each has a result."""
        expect(self.viewer.locator("figcaption")).to_have_text(list(titles))
        expect(self.viewer.locator(".readout")).to_contain_text(["mm²"] * len(titles))
        return self.settle()

    def warns_on_closing(self):
        return not self.page.evaluate(
            "dispatchEvent(new Event('beforeunload', {cancelable: true}))"
        )

    def marked_slices(self, kind):
        """The numbers of the slices that the bar below the image marks so."""
        marks = f"[...viewer.controls.profile.children].map(bar => bar.matches('.{kind}'))"
        return (np.flatnonzero(self.ask_viewer(marks)) + 1).tolist()

    def wait_until_saved(self):
        self.page.wait_for_function("!JSON.parse(sessionStorage['cartcore-outbox']).edits.length")
        return self.settle()
