"""The HTML report, clicked through in Chromium. Any console message or request fails a test."""

import pytest
import synthetic
from browser import Browser
from harness import ROOT, find_python, wait_for
from selenium.webdriver.common.keys import Keys
from synthetic import MS, Synthetic

SOURCE = """\
def load():
    return read("data")  # from disk

def solve():
    return dot(a, a)

load()
solve()
"""
LOAD, SOLVE = ("<module>:7", "load:2"), ("<module>:8", "solve:5")
FLAME_ROW = 21
MIB = 1 << 20


@pytest.fixture(scope="module")
def browser():
    browser = Browser()
    yield browser
    browser.driver.quit()


@pytest.fixture
def show(lab, browser):
    """Opens the page that a command writes; by default, that of a Synthetic."""

    def show(made, *options):
        if isinstance(made, Synthetic):
            lab.pyshim("export", made.save(lab), "-o", "page.html", *options)
        browser.visit((lab.dir / "page.html").as_uri())
        wait_for(lambda: browser.all("body[data-ready-ms]") or complain(browser), "the page")
        return browser

    yield show
    complain(browser)


def complain(browser):
    assert browser.complaints() == []


def program(solve_ms=600):
    made = Synthetic(source=SOURCE)
    made.run(0, 100, *LOAD, "read", "[kernel]")
    made.run(100, 400, *LOAD, gil=True)
    made.run(400, 400 + solve_ms, *SOLVE, "dot", "gemm", thread=made.thread("worker"))
    return made


def tab(page, title):
    page.find("#tabs button", title).click()
    return page.rows("#table")


def test_a_python_line_leads_to_c_source_and_assembly(lab, show):
    python = find_python("system")
    example = ROOT / "docs" / "example"
    source = lab.write("fractal.c", (example / "fractal.c").read_text())
    lab.run("cc", "-O2", "-g", "-shared", "-fPIC", *python.cflags, source, "-o", "fractal.so")
    lab.write("my app.py", (example / "app.py").read_text())
    result = lab.pyshim("record", "-o", "page.html", "--", python, "my app.py")
    assert "page.html" in result.stderr and lab.capture("page.pyshim").info["complete"]

    page = show(None)
    assert "fractal.row(" in page.text("#answer") and "in escape_time" in page.text("#answer")
    assert page.all("#listing .token-keyword", "def")
    page.find(".callees tr", "escape_time").click()
    page.find("#code-name", "escape_time")
    assert page.all("#listing .row", "x * x")
    page.find("#show-assembly").click()
    page.find("#listing .row", "mulsd")
    assert page.all("#listing .origin", "x * x") and "%" in page.text("#listing [aria-current]")
    page.find("#back").click()
    page.find("#listing [aria-current]", "fractal.row(")
    tab(page, "Details")
    assert "Hottest lines" in page.text("#table")


def test_tables_give_the_exact_costs(show):
    page = show(program())
    assert "app.py:5 return dot(a, a): 600 ms of CPU (60.0% of all)" in page.text("#answer")
    assert [row[0] for row in tab(page, "Hot lines")] == ["600 ms", "400 ms"]
    assert tab(page, "Top-down")[0][:2] == ["1.00 s", "100.0%"]
    assert tab(page, "Bottom-up")[:2] == [
        ["600 ms", "60.0%", "600 ms", "gemm libwork.so"],
        ["300 ms", "30.0%", "400 ms", "load app.py"],
    ]
    page.find("#table .twisty").click()
    assert page.rows("#table")[1] == ["600 ms", "60.0%", "", "dot libwork.so"]
    page.find("#table th button", "Total").click()
    assert page.rows("#table")[0] == ["1.00 s", "100.0%", "", "<module> app.py"]
    page.find("#table tr", "load").click()
    page.find("#listing [aria-current]", 'return read("data")')


def test_hot_lines_are_those_of_the_report(lab, show):
    made = Synthetic(source="import big\ncall(lambda: dot(a, a))\ndef pool(): work()\n")
    made.run(0, 10, "<module>:2")
    made.run(10, 100, "pool:3", "<lambda>:2", "gemm", thread=made.thread("worker"))
    made.run(100, 130, "<module>:1", "[import]")
    assert tab(show(made), "Hot lines") == [
        ["100 ms", "76.9%", "app.py:2 call(lambda: dot(a, a))", "90% in gemm"],
        ["30.0 ms", "23.1%", "app.py:1 import big", "100% importing"],
    ]
    assert "100 ms  76.9%  app.py:2" in lab.pyshim("report").stdout


def test_flame_graph_zooms_searches_and_inverts(show):
    page = show(program())
    page.point("#flame-canvas", 0.8, 2.5 * FLAME_ROW).perform()
    assert "400 ms (40.0%), 300 ms self" in page.text("#tip")
    page.actions().click().perform()
    page.find("#code-name", "load")
    page.point("#flame-canvas", 0.1, 3.5 * FLAME_ROW).click().perform()
    assert page.text("#flame-status") == "read: 100 ms (10.0%)"
    page.find("#unzoom").click()
    assert page.text("#flame-status") == "all CPU: 1.00 s (100.0%)"
    page.find("#search").send_keys("GEMM")
    assert page.text("#matched") == "600 ms matches (60.0%)"
    page.find("#inverted").click()
    page.point("#flame-canvas", 0.95, 1.5 * FLAME_ROW).click().perform()
    assert page.text("#flame-status") == "[kernel] from read: 100 ms (10.0%)"
    assert len(tab(page, "Bottom-up")) == 1


def test_timeline_selects_a_range_and_threads(show):
    page = show(program())
    page.point("#lanes canvas", 0.15, 5).click_and_hold().perform()
    page.point("#lanes canvas", 0.35, 5).release().perform()
    assert [row[1:] for row in tab(page, "Hot lines")] == [
        ["100.0%", 'app.py:2 return read("data")  # from disk', ""]
    ]
    for field, seconds in ("#to", "0.7"), ("#from", "0.3"):
        page.find(field).send_keys(Keys.CONTROL, "a", Keys.NULL, seconds, Keys.ENTER)
    assert page.text("#selected") == "400 ms of CPU in 400 ms"
    page.find("#zoom-range").click()
    assert page.text("#axis").startswith("0.3 s")
    page.find(".lane button", "worker").click()
    assert page.text("#selected") == "300 ms of CPU on 1 thread in 400 ms"
    page.find("#clear-range").click()
    assert page.text("#selected") == "1.00 s of CPU"


def test_works_from_the_keyboard(show):
    page = show(program())
    page.press("1", Keys.DOWN, Keys.RIGHT, Keys.DOWN, Keys.ENTER)
    page.find("#code-name", "load")
    page.press("s", Keys.DOWN, Keys.ENTER)
    page.find("#code-name", "read")
    page.press("b")
    page.find("#code-name", "load")
    page.press("3", Keys.RIGHT, Keys.DOWN, Keys.ENTER)
    page.find("#code-name", "dot")
    page.press("/", "load", Keys.ENTER)
    assert len(page.rows("#table")) == 1
    page.press(Keys.ESCAPE, "?")
    assert len(page.rows("#table")) == 3 and page.all("dialog[open]")
    paper = "return getComputedStyle(document.body).backgroundColor"
    light = page.script(paper)
    page.press(Keys.ESCAPE, "t")
    assert page.script(paper) != light


def test_waits_memory_and_marks(show):
    made = program()
    solve, load = made.stack(*SOLVE), made.stack(*LOAD)
    made.add(synthetic.GIL_WAIT, 400, 250 * MS, solve, made.thread("worker"))
    made.add(synthetic.SLEEP, 1000, 600 * MS, load)
    for ms, mib, stack in (100, 30, load), (500, 10, solve), (700, -30, load):
        made.add(synthetic.HELD, ms, mib * MIB, stack)
    made.add(synthetic.IDLE, 150, 150 * MS, solve, made.thread("worker"))
    made.add(synthetic.RESIDENT, 600, 50 * MIB)
    made.add(synthetic.MARK, 400, 0, mark="loaded")
    page = show(made, "--metric", "gil-wait")
    assert "250 ms of waiting for the GIL" in page.text("#answer")
    assert page.text("#states") == "PythonnativekernelGIL waitasleepidle"
    assert page.text("#marks") == "loaded"
    assert page.all(".lane", "Peak heap 40.0 MiB\nresident 50.0 MiB")
    page.point(".lane:last-child canvas", 0.3, 5).perform()
    assert "GIL wait 100.0%" in page.text("#tip")
    for metric, answer in ("wall", "1.00 s"), ("peak", "30.0 MiB"), ("leaked", "10.0 MiB"):
        page.find("#metrics button", metric).click()
        page.find("#answer", answer)
    page.find("#metrics button", "wall").click()
    page.find("#selected", "1.85 s of wall time")
    page.find("#idle").click()
    assert page.text("#selected") == "2.00 s of wall time"
    tab(page, "Details")
    assert page.all("#table h2", "waits") and page.all("#table h2", "memory")


def test_a_wait_names_its_cause_within_the_range(show):
    made = program()
    worker, solve = made.thread("worker"), made.stack(*SOLVE)
    holder = made.thread(), made.stack(*LOAD, "read")
    made.add(synthetic.GIL_WAIT, 300, 300 * MS, solve, worker, cause=holder)
    holder = made.thread(), made.stack("<module>:7")
    made.add(synthetic.GIL_WAIT, 400, 100 * MS, solve, worker, cause=holder)
    page = show(made, "--metric", "gil-wait")
    assert page.text("#answer").endswith("75% because of app.py:2.")
    page.find("#from").send_keys(Keys.CONTROL, "a", Keys.NULL, "0.3", Keys.ENTER)
    assert tab(page, "Hot lines")[0][3] == "100% because of app.py:7"


def test_details_have_asyncio_if_a_task_was_suspended(show):
    made = program()
    page = show(made)
    tab(page, "Details")
    assert page.all("#table h2", "summary") and not page.all("#table h2", "asyncio")
    made.add(synthetic.AWAIT, 300, 200 * MS, made.stack(*LOAD), task="fetch")
    tab(show(made), "Details")
    assert page.all("#table h2", "asyncio") and page.all("#table pre", "200 ms")


def test_draws_a_diff(lab, show):
    old, new = program().save(lab, "old.pyshim"), program(1200).save(lab, "new.pyshim")
    lab.pyshim("diff", old, new, "-o", "page.html")
    page = show(None)
    assert "1.00 s → 1.60 s" in page.text("#answer") and "app.py:5" in page.text("#answer")
    page.press("1", Keys.END)
    assert page.text("#flame-status").startswith("gemm: 600 ms → 1.20 s")
    assert tab(page, "Changes")[0][:4] == ["+600 ms", "+100%", "600 ms", "1.20 s"]
    page.find("#metrics button", "old").click()
    page.find("#listing [aria-current]", "600 ms")


def test_names_and_source_stay_text(show):
    markup = "</script><!--<script><img src=x onerror=alert(1)>&amp; é \u2028😀"
    made = Synthetic(command=markup, source=f'x = "{markup}\udcff"\n')
    made.run(0, 30, f"{markup}\udcff:1", "__proto__", thread=made.thread(markup), gil=True)
    made.run(0, 10, "constructor")
    made.add(synthetic.MARK, 5, 0, mark=markup)
    page = show(made)
    for selector in "#command", "#code-name", "#listing .token-string", ".lane button", "#marks":
        assert page.all(selector, markup), selector
    for title in "Hot lines", "Bottom-up", "Top-down", "Details":
        tab(page, title)
    assert page.all("img") == [] and len(page.all("script")) == 2


def test_a_stack_50000_deep(show):
    made = Synthetic(source=SOURCE)
    made.run(0, 10, *LOAD * 25000, "bottom")
    page = show(made)
    page.press("1", Keys.END)
    assert page.text("#flame-status") == "bottom: 10.0 ms (100.0%), 10.0 ms self"
    page.press(Keys.ENTER, "i", Keys.END)
    assert page.text("#flame-status").startswith("app.py:7")
    assert tab(page, "Top-down") and tab(page, "Bottom-up")


def test_a_capture_without_samples(show):
    page = show(Synthetic())
    assert page.text("#answer") == "There is no CPU here."
    page.press("2345", "1i", Keys.DOWN, Keys.ENTER, "sab", Keys.ESCAPE)
