"""Driving `foldline view` and `foldline teleop` in headless Chromium, through the page's own controls."""

import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from playwright.sync_api import Locator, Page, sync_playwright

from foldline.sim1.render import Camera, look_at
from foldline.viewer.scene import EYE, FOVY_DEG, TARGET

_FLAGS = [
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--use-angle=swiftshader",
    "--enable-unsafe-swiftshader",
]
_PATIENCE = 240_000  # ms


@dataclass(kw_only=True)
class Served:
    """A command, and its page in a browser."""

    process: subprocess.Popen[str]
    page: Page
    address: str
    seconds: float
    """From starting the command until it gave its address."""
    requests: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def inputs(self, label: str, nth: int = 0) -> Locator:
        """Those in the row with this label."""
        found = self.page.locator("label").filter(has_text=re.compile(f"^{re.escape(label)}$")).nth(nth)
        return found.locator("xpath=ancestor::*[.//input][1]").locator("input:not([type=hidden])")

    def values(self, label: str, nth: int = 0) -> np.ndarray:
        """The numbers in a row."""
        return np.array([float(one.input_value()) for one in self.inputs(label, nth).all()])

    def type(self, label: str, values: Sequence[object], nth: int = 0) -> None:
        """Fill a row's fields, but for those that are None."""
        for number, value in enumerate(values):
            if value is not None:
                self.inputs(label, nth).nth(number).fill(str(value))
                self.page.wait_for_timeout(150)

    def choose(self, label: str, option: str) -> None:
        """From a dropdown, by how the option begins."""
        self.inputs(label).click()
        self.page.get_by_role("option", name=re.compile(f"^{re.escape(option)}")).first.click()

    def press(self, label: str) -> None:
        """A button."""
        self.page.get_by_role("button", name=label, exact=True).click()

    def drag(self, start: np.ndarray, end: np.ndarray) -> None:
        """With the mouse, between two places in the scene, in m, as the page first shows them."""
        box = self.page.locator("canvas").first.bounding_box()
        camera = Camera(height=round(box["height"]), width=round(box["width"]), fovy_deg=FOVY_DEG)
        first, last = camera.project(look_at(EYE, TARGET), np.array([start, end]))[:, :2] + (
            box["x"],
            box["y"],
        )
        self.page.mouse.move(*first)
        self.page.mouse.down()
        self.page.mouse.move(*last, steps=4)
        self.page.mouse.up()

    def wait_for(self, text: str | re.Pattern[str]) -> str:
        """It gives the whole paragraph."""
        (found := self.page.get_by_text(text).first).wait_for()
        return found.inner_text()

    def stop(self) -> str:
        """As Ctrl-C does. It gives the rest of the output."""
        self.process.send_signal(signal.SIGTERM)
        return self.process.communicate(timeout=_PATIENCE / 1000)[0]


@contextmanager
def served(*arguments: object, size: tuple[int, int] = (1100, 720)) -> Iterator[Served]:
    """Run `foldline` with these arguments, on a free port."""
    command = [sys.executable, "-m", "foldline", *map(str, arguments), "--port", "0"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_FLAGS)
        page, began = browser.new_page(viewport={"width": size[0], "height": size[1]}), time.monotonic()
        page.set_default_timeout(_PATIENCE)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                assert process.stdout
                address = re.findall(r"http://\S+", process.stdout.readline())[0]
                opened = Served(process=process, page=page, address=address, seconds=time.monotonic() - began)
                page.on("request", lambda request: opened.requests.append(request.url))
                page.on("pageerror", lambda error: opened.errors.append(str(error)))
                page.goto(address)
                page.add_style_tag(content=".mantine-Notification-root { display: none }")  # Of slow WebGL
                yield opened
            finally:
                process.kill()
                browser.close()
