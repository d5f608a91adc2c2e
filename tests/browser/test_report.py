"""The HTML report, opened from disk with no network."""

from playwright.sync_api import expect

from cartcore.locate.locator import Located
from cartcore.report.html import render_report
from cartcore.study import Study
from tests.browser.driver import PATIENCE_S


def test_the_report_draws_every_chart_and_picture_offline(chromium, knee, tmp_path):
    study = Study(knee.series, located=Located(knee.anatomy, knee.truth.labels))
    study.run_all(["bssm"])
    study.set_reference(knee.truth)
    report = tmp_path / "report.html"
    report.write_text(render_report(study), "utf-8")

    with chromium.new_context(offline=True) as context:
        page, requests, errors = context.new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.goto(report.as_uri(), timeout=PATIENCE_S * 1000)
        expect(page.locator(".chart.js-plotly-plot")).to_have_count(6)
        expect(page.locator(".chart").first).to_contain_text("Total area (mm²)")
        widths = page.locator("figure img").evaluate_all("all => all.map(img => img.naturalWidth)")
    assert len(widths) == 10 and min(widths) > 0
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == [report.as_uri()]
    assert errors == []
