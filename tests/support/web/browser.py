"""A real Chromium for the dashboard's tests, in a network namespace that has only loopback.

One port there is a tunnel to the server under test, so every page is seen as through a proxy. A
second port is for another server of the test's own.
"""

import shutil
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from playwright.sync_api import sync_playwright

from tests.support.agents.enclosure import ENCLOSE, UNSHARE, unavailable
from tests.support.rig import PATIENCE, TempHome, clean_environment
from tests.support.web.server import Served
from tools.scratch_user import scratch_user

PORT, OTHER_PORT = 8000, 8001
PUBLIC_URL = f"http://127.0.0.1:{PORT}/hermit"
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
PHONE = {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True}
_LAUNCHER = """#!{python}
import os, socket, sys
test = socket.socket(socket.AF_UNIX)
test.connect({meeting!r})
test.set_inheritable(True)
os.execvp("unshare", [*{enclose!r}, str(test.fileno()), "{port}", "chromium", *sys.argv[1:]])
"""


class Chromium:
    def __init__(self, browser, listener, other_listener):
        self.other_listener = other_listener
        self._browser, self._listener = browser, listener
        self._target = None
        threading.Thread(target=self._accept, daemon=True).start()

    def serve(self, home):
        served = Served(home, "--public-url", PUBLIC_URL)
        self._target = served.address
        return served

    @contextmanager
    def tab(self, served, **device):
        """The page that the printed address opens. Its `errors` are those of its console."""
        with self._browser.new_context(**device) as context:
            context.set_default_timeout(PATIENCE * 1000)
            page, errors = context.new_page(), []
            page.errors, page.served = errors, served
            page.folder = PUBLIC_URL + served.folder
            page.on("console", lambda said: said.type == "error" and errors.append(said.text))
            page.on("pageerror", lambda error: errors.append(str(error)))
            page.goto(served.url)
            yield page

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                threading.Thread(target=self._relay, args=[near], daemon=True).start()

    def _relay(self, near):
        with near, suppress(OSError), socket.create_connection(self._target) as far:
            back = threading.Thread(target=_copy, args=[far, near], daemon=True)
            back.start()
            _copy(near, far)
            back.join()


def _copy(source, sink):
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(65_536):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


@contextmanager
def enclosed_chromium():
    if not shutil.which("chromium"):
        unavailable("chromium is not installed")
    if not shutil.which("unshare") or subprocess.run([*UNSHARE, "true"]).returncode:
        unavailable(f"`{' '.join(UNSHARE)}` fails, so Chromium cannot be kept off the network")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="c")))
        meeting, launcher = str(folder / "meeting"), folder / "chromium"
        waiting = stack.enter_context(socket.create_server(meeting, family=socket.AF_UNIX))
        enclose = [*UNSHARE, sys.executable, "-I", "-S", str(ENCLOSE)]
        ports = f"{PORT},{OTHER_PORT}"
        launcher.write_text(
            _LAUNCHER.format(python=sys.executable, meeting=meeting, enclose=enclose, port=ports)
        )
        launcher.chmod(0o700)
        browser = stack.enter_context(sync_playwright()).chromium.launch(
            executable_path=launcher,
            args=["--disable-background-networking", "--disable-gpu"],
            env=clean_environment(folder),
        )
        stack.callback(browser.close)
        with waiting.accept()[0] as enclosure:
            _, descriptors, _, _ = socket.recv_fds(enclosure, 1, 2)
        listener, other = (stack.enter_context(socket.socket(fileno=each)) for each in descriptors)
        stack.callback(listener.shutdown, socket.SHUT_RDWR)
        yield Chromium(browser, listener, other)


@contextmanager
def home_and_chromium(name):
    """For a script, which has no fixtures."""
    with scratch_user() as user, TempHome.hatch(user / name) as home:
        home.configure(settle="0s")
        with enclosed_chromium() as chromium:
            yield home, chromium
