"""The HTML pages, in headless Chromium."""

import shutil

import numpy as np
import pytest
from people import people
from playwright.sync_api import sync_playwright

import monge
from monge.comparison import timeline
from monge.report import inspection_page

NAME = '"><img src=x onerror="document.title=1"></script>{{7*7}}'
VALUE = "<b>" + "long" * 30 + "</b>"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    def table(seed):
        rows = people(300, seed)
        rows = rows.assign(job=rows.job.replace("nurse", VALUE), total=rows.age + rows.height.round())
        return rows.assign(height=rows.height.round()).rename(columns={"height": NAME})

    folder, a, b = tmp_path_factory.mktemp("pages"), table(1), table(2).query("job != 'driver'")
    b[NAME] += 25
    a.loc[5, "total"] = 0
    result, found = monge.compare(a, b), monge.inspect(a)
    result.save_report(folder / "comparison.html")
    timeline(a, {NAME: b, "same": a}).save_report(folder / "timeline.html")
    (folder / "inspection.html").write_text(inspection_page.as_page(found, NAME), "utf-8")
    cells = (
        "<!doctype html><meta charset=utf-8><h2>Mine</h2>" + result._repr_html_() + inspection_page.as_notebook(found)
    )
    (folder / "notebook.html").write_text(cells, "utf-8")
    return folder, result


@pytest.fixture(scope="module")
def visit(pages):
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        events = []
        page.on("request", lambda request: events.append(request.url))
        page.on("console", lambda message: events.append(message.text))
        page.on("pageerror", lambda error: events.append(error))

        def visit(name, width=1280):
            events.clear()
            page.set_viewport_size({"width": width, "height": 800})
            page.goto(address := (pages[0] / f"{name}.html").as_uri())
            assert events == [address]
            return page

        yield visit


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("name", ["comparison", "timeline", "inspection", "notebook"])
def test_a_page_loads_nothing_fits_the_screen_and_keeps_text_as_text(visit, name, width):
    page = visit(name, width)
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert NAME in page.inner_text("body")
    assert page.locator("img, b:text('longlong')").count() == 0


@pytest.mark.parametrize("name", ["comparison", "notebook"])
def test_findings_sort_by_value(visit, pages, name):
    page, columns = visit(name), pages[1].columns
    shown = page.locator("table.columns td:first-child")
    assert shown.all_inner_texts() == [column.name for column in columns]
    expected = [columns[k].name for k in np.argsort([column.total_variation for column in columns])]
    for order in expected[::-1], expected:
        page.locator("table.columns button", has_text="TV").click()
        assert shown.all_inner_texts() == order


def test_distributions_are_overlaid_and_arrows_follow_the_shift(visit, pages):
    page = visit("comparison")
    assert page.locator(".cards .card").count() == len(pages[1].columns)
    assert VALUE in page.locator(".bars span").all_text_contents()
    centre = "each => { const box = each.getBBox(); return box.x + box.width / 2 }"
    assert page.locator(".dots.other").evaluate(centre) > page.locator(".dots.reference").evaluate(centre)
    steps = page.locator(".arrow").evaluate_all(
        "all => all.map(a => a.getPointAtLength(1).x - a.getPointAtLength(0).x)"
    )
    assert len(steps) > 5
    assert min(steps) > 0


def test_a_notebook_keeps_its_own_style(visit):
    assert visit("notebook").locator("h2").first.evaluate("each => getComputedStyle(each).fontSize") == "24px"
