"""Reading a page."""

import functools

import pytest

PHONE = {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True}
approx = functools.partial(pytest.approx, rel=1e-3)  # A link has four decimals.


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


def traces(page, plot="plot"):
    return settled(page).evaluate(f"document.getElementById('{plot}').data")


def layout(page, plot="plot"):
    return settled(page).evaluate(f"document.getElementById('{plot}').layout")


def rows(page, within="main"):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.innerText.trim()))"
    return page.locator(f"{within} tbody tr:visible").evaluate_all(cells)


def words(page, selector="main"):
    return " ".join(" ".join(page.locator(f"{selector}:visible").all_inner_texts()).split())


def choose(page, name, value):
    page.select_option(f"[name='{name}']", value)
    return settled(page)


def address(page):
    return page.url.rpartition("/")[2]


def boxes(page, selector):
    """The left, right, top and bottom of each."""
    sides = (
        "x => x.map(y => y.getBoundingClientRect()).map(y => [y.left, y.right, y.top, y.bottom])"
    )
    return page.locator(selector).evaluate_all(sides)


def needs_asvs_scripts(project):
    if not (project.html / "vendor").exists():
        pytest.skip("npm could not fetch asv's scripts")
