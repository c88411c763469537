"""A computer-use loop: a screenshot goes in, and coordinates come out."""

import io
import os
from collections.abc import Iterator

from PIL import Image, ImageChops, ImageFilter
from playwright.sync_api import Playwright, sync_playwright

from statelock.client import StatelockPolicyViolationError, connect_playwright_sync

Point = tuple[float, float]
BUTTON_COLOUR = "#2b50d6"


def model(screenshots: Iterator[bytes]) -> Iterator[Point]:
    """Stand in for a model: look once, and click the middle of the thickest patch of the button's colour."""
    picture = Image.open(io.BytesIO(next(screenshots))).convert("RGB")
    other = ImageChops.difference(picture, Image.new("RGB", picture.size, BUTTON_COLOUR)).convert("L")
    # Borders and the logo are too thin to outlast the filter.
    patch = other.point(lambda distance: 255 * (distance < 8)).filter(ImageFilter.MinFilter(11)).getbbox()
    if patch:
        left, top, right, bottom = patch
        yield (left + right) / 2, (top + bottom) / 2


def mark_as_paid(playwright: Playwright, scenario: str) -> str:
    with connect_playwright_sync(playwright) as governed, governed.guard():
        page = governed.page
        page.goto(f"{os.environ['STATELOCK_URL']}/demo/finance?scenario={scenario}")
        for x, y in model(iter(page.screenshot, None)):
            page.mouse.click(x, y)
        return page.inner_text("#status")


with sync_playwright() as playwright:
    for scenario in ("match", "mismatch"):
        try:
            print(f"{scenario}: {mark_as_paid(playwright, scenario)}")
        except StatelockPolicyViolationError as blocked:
            print(f"{scenario}: {blocked.reason}")
