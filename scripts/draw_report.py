"""Photograph the top of a report's page for the docs. It needs `chromium` on PATH."""

import argparse
import shutil
from pathlib import Path

from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-gpu"]
WIDTH = 1280

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("report", type=Path, help="a report's folder, of simulated data only")
    parser.add_argument("--out", type=Path, default=Path("docs/images/report.jpg"))
    options = parser.parse_args()
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)
        page = browser.new_page(viewport={"width": WIDTH, "height": 800})
        page.goto((options.report / "index.html").resolve().as_uri())
        box = page.locator("main > section").first.bounding_box()
        clip = {"x": 0, "y": 0, "width": WIDTH, "height": box["y"] + box["height"] + 20}
        page.screenshot(path=options.out, full_page=True, clip=clip, quality=80)
