"""The HTML report in Chromium. They need `chromium` and `chromedriver` on the PATH."""

import base64
import os
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

from .suites import toy_suite
from .test_report import PLOTS

pytestmark = [
    pytest.mark.xdist_group("browser"),
    pytest.mark.skipif(
        not shutil.which("chromedriver") and "CLAIMSUITE_CI" not in os.environ,
        reason="needs Chromium and chromedriver",
    ),
]


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    toy = toy_suite(tmp_path_factory.mktemp("browser"))
    toy.write("claims/test_toy.py", PLOTS, "a")
    toy.add_claim("good", "claim.check(x=0.7917); plot(claim)", 'published = "79.2%"')
    toy.add_claim("moving", "claim.check(x=float(os.environ['X']))")
    toy.add_claim("guessed", "claim.check(x='<b>' + 'long' * 40)", 'text = "a"', rests_on="guess")
    toy.add_claim("too-big", "pass", fixtures="big")
    toy.edit("expected/toy/topic.toml", "[good]", "[good]\nheadline = true")
    toy.run("--update-baseline", env={"X": "1.5"})
    toy.run(env={"X": "1.51"})
    return (toy.reports / "report.html").as_uri()


@pytest.fixture(scope="module")
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    flags = ["headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"]
    flags += ["disable-background-networking", "disable-component-update", "disable-dev-shm-usage"]
    flags += ["no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    for flag in flags:
        options.add_argument(f"--{flag}")
    service = webdriver.ChromeService(shutil.which("chromedriver"))
    with webdriver.Chrome(options, service) as browser:
        yield browser


@pytest.fixture
def visit(chromium, page):
    def open_page(width=1280, height=800, scripts=True):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        chromium.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        chromium.execute_cdp_cmd("Emulation.setScriptExecutionDisabled", {"value": not scripts})
        chromium.get("about:blank")
        chromium.get(page)
        return chromium

    return open_page


def shown(browser):
    articles = browser.find_elements(By.TAG_NAME, "article")
    return [one.get_dom_attribute("id").split(".")[-1] for one in articles if one.is_displayed()]


def test_the_first_screen_has_the_drift_the_bars_and_the_headlines(visit):
    browser = visit()
    for selector in (".notice", ".bar", ".headlines tbody tr"):
        box = browser.find_element(By.CSS_SELECTOR, selector).rect
        assert 0 < box["y"] < box["y"] + box["height"] < 800
    assert browser.find_element(By.CLASS_NAME, "notice").text.startswith("1 claim drifted.")
    bar = browser.find_element(By.CLASS_NAME, "bar").text.splitlines()
    assert bar == ["✓ 2", "? 1", "– 1", "5 not in this run"]
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    assert browser.get_log("browser") == []


def test_filters_and_links(visit):
    browser = visit()
    verdict = Select(browser.find_element(By.NAME, "verdict"))
    verdict.select_by_visible_text("drifted")
    assert shown(browser) == ["moving"]
    verdict.select_by_visible_text("reproduced")
    Select(browser.find_element(By.NAME, "paper")).select_by_visible_text("Toy")
    assert shown(browser) == ["good", "moving"]
    browser.find_element(By.NAME, "text").send_keys("MOVING toy\n")
    assert (shown(browser), browser.find_element(By.NAME, "shown").text) == (["moving"], "1 of 4")
    browser.find_element(By.CSS_SELECTOR, ".headlines a").click()
    WebDriverWait(browser, 10).until(lambda _: "good" in shown(browser))


def test_without_scripts_everything_shows_but_the_filter(visit):
    browser = visit(scripts=False)
    assert shown(browser) == ["good", "moving", "guessed", "too-big"]
    assert not browser.find_element(By.ID, "filter").is_displayed()
    assert all(chart.rect["height"] > 100 for chart in browser.find_elements(By.TAG_NAME, "svg"))


def test_on_a_phone_nothing_is_wider_than_the_screen(visit):
    browser = visit(width=360)
    assert browser.execute_script("return document.documentElement.scrollWidth") <= 360


def test_in_print_folded_parts_are_open(visit):
    browser = visit()
    moved = "return document.querySelector('header details').offsetHeight"
    folded = browser.execute_script(moved)
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": "print"})
    try:
        assert browser.execute_script(moved) > 2 * folded
        assert base64.b64decode(browser.print_page()).startswith(b"%PDF")
    finally:
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"media": ""})
