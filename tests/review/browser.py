"""Real Chromium, and a person's moves on the page."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.review.reviewing import PATIENCE

_TO_SCREEN = """async ([x, y]) => {
    const point = (await import("./camera.js")).toStage({ x, y });
    const stage = document.querySelector("#stage").getBoundingClientRect();
    return [stage.x + point.x, stage.y + point.y];
}"""
_COLOUR_AT = """([selector, x, y]) => {
    const canvas = document.querySelector(selector);
    const corner = canvas.getBoundingClientRect();
    const copy = new OffscreenCanvas(1, 1).getContext("2d");
    copy.drawImage(canvas, Math.round(corner.x - x), Math.round(corner.y - y));
    return [...copy.getImageData(0, 0, 1, 1).data];
}"""


@contextmanager
def chromium():
    path = next(filter(None, map(shutil.which, ("chromium", "google-chrome", "chromium-browser"))), None)
    if path is None:
        assert not os.environ.get("GPUTRACK_NEEDS_BROWSER"), "there is no chromium on the PATH"
        pytest.skip("the page's tests need chromium on the PATH")
    expect.set_options(timeout=1000 * PATIENCE)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


class Person:
    """Points are in the frame's pixels."""

    def __init__(self, page):
        self.page = page

    def on_screen(self, point):
        return self.page.evaluate(_TO_SCREEN, list(point))

    def drag(self, *points, button="left"):
        start, *others = map(self.on_screen, points)
        self.page.mouse.move(*start)
        self.page.mouse.down(button=button)
        for point in others:
            self.page.mouse.move(*point)
        self.page.mouse.up(button=button)

    def drag_box(self, box):
        x, y, width, height = box
        self.drag((x, y), (x + width, y + height))

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def click(self, command):
        """It waits until the button is enabled."""
        self.page.click(f"[data-command={command}]")

    def answer(self, **fields):
        """Fill in the open dialog by its labels, and confirm it."""
        for label, value in fields.items():
            self.page.locator("dialog").get_by_label(label.replace("_", " ")).fill(str(value))
        self.page.click("#dialog-confirm")
        expect(self.page.locator("dialog")).to_be_hidden()

    def go_to(self, number):
        self.page.fill("#frame", str(number))
        self.press("Enter")
        self.sees_frame(number)

    def sees_frame(self, number):
        expect(self.page.locator("#picture")).to_have_attribute("data-frame", str(number))

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def colour_at(self, canvas, point):
        """RGBA."""
        return self.page.evaluate(_COLOUR_AT, [canvas, *self.on_screen(point)])


@contextmanager
def visiting(browser, address):
    """On a small laptop. It fails if the page raises an error, or asks anything of another server."""
    with browser.new_context(viewport={"width": 1280, "height": 640}) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(1000 * PATIENCE)
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
        page.goto(address)
        page.wait_for_selector("#picture[data-frame]")
        person = Person(page)
        person.sees("#status", "Saved")
        yield person
        assert not faults
