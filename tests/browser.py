"""Headless Chromium, driven as a user would."""

import json

from harness import need, wait_for
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

FLAGS = (
    "--headless=new",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--window-size=1400,1000",
)


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = str(need("chromium"))
        for flag in FLAGS:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(str(need("chromedriver"))), options=options)

    def visit(self, url):
        self.driver.get("about:blank")
        self.complaints()
        self.driver.get(url)

    def complaints(self):
        """Every console message, and every request but for a page itself, since the last call."""
        found = [entry["message"] for entry in self.driver.get_log("browser")]
        for entry in self.driver.get_log("performance"):
            event = json.loads(entry["message"])["message"]
            if event["method"] != "Network.requestWillBeSent":
                continue
            url = event["params"]["request"]["url"]
            is_page = event["params"]["type"] == "Document" and url.startswith("file:")
            if not is_page and not url.startswith("data:"):
                found.append(url)
        return found

    def script(self, code, *arguments):
        return self.driver.execute_script(code, *arguments)

    def all(self, selector, text=""):
        """The elements that a CSS selector finds and that contain the text."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter(element => element.textContent.includes(arguments[1]))",
            selector,
            text,
        )

    def find(self, selector, text=""):
        """Waits for the first of them."""
        return wait_for(lambda: self.all(selector, text), f"{selector} with {text!r}", 60)[0]

    def text(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector).get_property("textContent")

    def rows(self, selector):
        """The cells' texts in each row of a table."""
        return self.script(
            "return [...document.querySelectorAll(arguments[0] + ' tr:has(> td)')]"
            ".map(row => [...row.cells].map(cell => cell.textContent.trim()))",
            selector,
        )

    def actions(self):
        return webdriver.ActionChains(self.driver, duration=0)

    def press(self, *keys):
        self.actions().send_keys(*keys).perform()

    def point(self, selector, fraction, y):
        """Actions that start with a move to a fraction of an element's width, y pixels down."""
        box = self.script("return arguments[0].getBoundingClientRect()", self.find(selector))
        actions = self.actions()
        x = box["left"] + fraction * box["width"]
        actions.w3c_actions.pointer_action.move_to_location(round(x), round(box["top"] + y))
        return actions
