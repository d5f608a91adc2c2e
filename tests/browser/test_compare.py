"""The Compare page in a real browser."""

import io
import re

import pandas as pd
from playwright.sync_api import expect

from cartcore.methods.registry import DEFAULT_METHODS


def click_point(tab, chart_key, slice_number):
    """Click the topmost point that stands for this slice."""
    chart = tab.page.locator(f".st-key-{chart_key}:not([data-retained]) .js-plotly-plot")
    expect(chart.locator(".point").first).to_be_visible()
    chart.scroll_into_view_if_needed()
    x, y = chart.evaluate(
        """(chart, number) => {
            const point = [...chart.querySelectorAll(".scatterlayer .point")]
                .findLast((point) => point.__data__.data?.[0] === number);
            const box = point.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }""",
        slice_number,
    )
    tab.page.mouse.move(x, y, steps=3)
    expect(chart.locator(".hovertext")).to_be_visible()
    # The hover label lags behind the pointer, so Plotly itself is asked what was hit.
    chart.evaluate(
        """chart => {
            window.hit = undefined;
            chart.on("plotly_click", event => window.hit = event.points.at(-1).customdata[0]);
        }"""
    )
    tab.page.mouse.click(x, y)
    return tab.page.wait_for_function("window.hit").json_value()


def test_a_click_on_a_point_opens_its_slice(tab):
    tab.open("compare").open_sample()
    slice_shown = tab.viewer.locator("output")
    assert click_point(tab, "area_chart", 15) == 15
    expect(slice_shown).to_contain_text("Slice 15 of")

    tab.page.get_by_role("tab", name="Correlation").click()
    expect(tab.main).to_contain_text(re.compile(r"slope \d\.\d\d, r² 0\.\d{3}"))
    for chart_key, near in (("correlation_chart", 30), ("bland_altman_chart", 48)):
        # Points may overlap, so the slice expected is the one that the click hit.
        number = click_point(tab, chart_key, near)
        expect(slice_shown).to_contain_text(f"Slice {number} of")
        tab.settle().show_slice(1)

    tab.page.get_by_role("tab", name="Area and volume").click()
    tab.page.locator(".st-key-compared_part").get_by_text("Tibial").click()
    expect(tab.main).to_contain_text("Tibial area")

    tab.page.get_by_role("tab", name="Statistics").click()
    table = pd.read_csv(io.BytesIO(tab.download("agreement.csv")))
    assert table.groupby("method").size().to_dict() == dict.fromkeys(DEFAULT_METHODS, 4)
    assert table["dice"].between(0.7, 1).all()
