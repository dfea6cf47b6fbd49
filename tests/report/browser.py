"""Opens a page in headless Chromium, and lists what is wrong with its layout."""

import os
import shutil
from contextlib import contextmanager

_QUIET = [
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
_FAULTS = """() => {
  const faults = [], box = e => e.getBoundingClientRect(), name = e => e.textContent.slice(0, 40);
  const apart = (a, b) => Math.min(a.right, b.right) - Math.max(a.left, b.left) < 1.5
                       || Math.min(a.bottom, b.bottom) - Math.max(a.top, b.top) < 2.5;
  const within = (a, b) => a.left > b.left - 1 && a.right < b.right + 1
                        && a.top > b.top - 1 && a.bottom < b.bottom + 1;
  const separate = all => all.forEach((a, i) => all.slice(0, i).forEach(b => {
    if (!apart(box(a), box(b))) faults.push(`overlap: ${name(a)} | ${name(b)}`);
  }));
  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const table of document.querySelectorAll("table"))
    if (!within(box(table), box(table.parentNode))) faults.push(`cut off: ${name(table)}`);
  separate([...document.querySelectorAll("h1, h2, p, svg, figcaption, table, dt, dd, .severity")]);
  for (const svg of document.querySelectorAll("svg")) {
    const texts = [...svg.querySelectorAll("text")];
    separate(texts);
    for (const t of texts) if (!within(box(t), box(svg))) faults.push(`cut off: ${name(t)}`);
  }
  return faults;
}"""


def find_chromium():
    names = os.environ.get("CHROMIUM"), "chromium", "google-chrome", "chromium-browser"
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_QUIET)
        yield browser
        browser.close()


def opened(browser, path, width):
    """The page, and its faults: of layout, and anything that it fetched, ran or was refused."""
    page, faults = browser.new_page(viewport={"width": width, "height": 800}), []
    page.on("request", lambda r: r.url.startswith(("data:", path.as_uri())) or faults.append(r.url))
    page.on("console", lambda message: faults.append(message.text))
    page.goto(path.as_uri())
    return page, faults + page.evaluate(_FAULTS)
