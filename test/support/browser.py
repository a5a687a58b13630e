"""Headless Chromium, with no network but the page's own server."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
_TO_PIXELS = """([x, y]) => {
  const view = Bokeh.index.find_one(Bokeh.documents[0].get_model_by_name("map"));
  const box = view.canvas_view.el.getBoundingClientRect();
  return [box.left + view.frame.x_scale.compute(x), box.top + view.frame.y_scale.compute(y)];
}"""


@contextmanager
def opened(url):
    """The page must raise no error, and ask nothing of any other address."""
    problems, own = [], ("data:", "blob:", "/".join(url.split("/")[:3]) + "/")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_QUIET)
        page = browser.new_page(viewport={"width": 1400, "height": 1000})
        page.set_default_timeout(120_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.route(
            lambda asked: not asked.startswith(own), lambda route: (problems.append(route.request.url), route.abort())
        )
        page.goto(url)
        yield page
        browser.close()
    assert problems == [], problems


def click_map(page, x, y):
    page.mouse.click(*page.evaluate(_TO_PIXELS, [x, y]))
    page.wait_for_timeout(450)  # Or the next would make a double click of it.


def drawn(page, name):
    return page.evaluate(
        "name => Object.values(Bokeh.documents[0].get_model_by_name(name).data).map(each => Array.from(each))", name
    )
