"""Draws the pictures in docs/images."""

import shutil
import tempfile
from pathlib import Path

from page_support import shop
from playwright.sync_api import sync_playwright
from tools_support import store

from lineage_compat._cli.main import main
from lineage_compat.testing import golden_events

IMAGES = Path(__file__).parents[2] / "docs" / "images"


def picture(browser, name, events, selection, height, scheme="light"):
    with tempfile.TemporaryDirectory() as folder:
        file = store(Path(folder), *events) / "lineage.html"
        main(["graph", "--directory", folder, "--output", str(file)])
        size = {"width": 1500, "height": height}
        page = browser.new_page(viewport=size, color_scheme=scheme, offline=True)
        page.goto(file.as_uri() + selection)
        page.wait_for_selector("#panel[aria-busy=false]")
        page.screenshot(path=IMAGES / name)


if __name__ == "__main__":
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        column = "#table=main.processed_costs&column=cost_per_area"
        picture(chromium, "graph.png", golden_events("demo"), column, 480)
        picture(chromium, "page.png", shop(), "#table=staging.orders&column=qty", 945)
        task = "#dag=sales&task=build_lines&column=qty"
        picture(chromium, "page-task.png", shop(), task, 560, "dark")
