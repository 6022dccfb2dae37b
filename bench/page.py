"""How long the HTML report of a large capture takes to write, and to open in Chromium."""

import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path

from harness import BUILD, PYSHIM, QUICK, SCRATCH, run, table
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

# From the start of navigation until every part of the page has been drawn.
TIME_TO_READY = """
const report = arguments[0];
const afterFrame = (then) => requestAnimationFrame(() => setTimeout(then));
const look = () =>
  afterFrame(document.body.dataset.readyMs ? () => report(performance.now()) : look);
look();
"""


def open_s(page: Path) -> float:
    """In a new browser, so that no code is compiled and nothing is cached."""
    options = webdriver.ChromeOptions()
    for flag in "--headless=new", "--no-sandbox", "--disable-gpu", "--window-size=1400,1000":
        options.add_argument(flag)
    service = Service(shutil.which("chromedriver") or "chromedriver")
    with webdriver.Chrome(service=service, options=options) as driver:
        time.sleep(2)  # the browser is still starting
        driver.get(page.as_uri())
        return float(driver.execute_async_script(TIME_TO_READY)) / 1000


def rows() -> Iterator[list[str]]:
    for samples, stacks in (100_000, 10_000), (1_000_000, 100_000):
        capture, page = SCRATCH / f"{samples}.pyshim", SCRATCH / f"{samples}.html"
        run(BUILD / "synthesize", capture, samples, stacks)
        export = run(PYSHIM, "export", capture, "-o", page)
        opening_s = statistics.median(open_s(page) for _ in range(1 if QUICK else 3))
        size = f"{page.stat().st_size / 1e6:.1f} MB"
        yield [f"{samples:,}", f"{stacks:,}", f"{export.wall_s:.2f} s", size, f"{opening_s:.2f} s"]


table("The HTML report", ["Samples", "Stacks", "Export", "File", "Opens in"], rows())
