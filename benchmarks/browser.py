"""Time the dashboard in Chromium, as a user would feel it: `python benchmarks/browser.py`.

A clock in the page runs from the user's last input to the first frame that shows its effect.
The server is new, so the first round includes its imports; the median is of the later rounds.
"""

import argparse
import re
import statistics
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from cartcore.batch.table import COLUMNS, table_path
from cartcore.batch.task import SIMULATED_NOTE
from cartcore.resources import SAMPLE_SCAN
from tests.browser.driver import Server, Tab, launch_chromium

Timing = tuple[str, float, float]
"""What was timed, its target and its duration, both in seconds."""

_WATCH = """condition => {
  const test = new Function("viewer", `return ${condition}`);
  performance.clearResourceTimings();
  let input = performance.now();
  addEventListener("pointerup", event => input = event.timeStamp, true);
  window.elapsed = new Promise(resolve => {
    const look = () => {
      const host = [...document.querySelectorAll("[data-testid=stBidiComponentIsolated]")]
        .find(each => each.shadowRoot?.viewer);
      if (!test(host?.shadowRoot.viewer)) return requestAnimationFrame(look);
      const uploads = performance.getEntriesByType("resource")
        .filter(e => e.name.includes("upload_file"));
      resolve((performance.now() - Math.max(input, ...uploads.map(e => e.responseEnd))) / 1000);
    };
    look();
  });
}"""
_DRAWN = "viewer?.root.ariaBusy == 'false' && !viewer.frame"
_IDLE = "document.querySelector('[data-test-script-state=notRunning]')"
_CHARTS_DRAWN = (
    "!document.querySelector('[data-testid=stMain] [data-testid=stSkeleton]') && "
    "[...document.querySelectorAll('[data-testid=stPlotlyChart]')]"
    ".every(chart => chart.querySelector('.main-svg .infolayer *'))"
)
_PAGES = ("Compare", "Edit", "Morphometry", "Change over time", "BSSM", "NNCM", "ACMM")
_PAGES += ("Shape model", "Download", "Load", "Segment")
_COMPUTING_PAGES = ("Morphometry", "Change over time")
_COMPARE_CHARTS = {
    "Correlation": "correlation_chart",
    "Overlap": "dice_chart",
    "Area": "area_chart",
}
_COHORT_CHARTS = {
    "Distributions": "cohort_distribution_patellar",
    "Agreement": "cohort_bland_altman_chart",
    "Change by visit": "cohort_change",
}
_SCROLL = """[...Array(viewer.geometry.slices).keys()].map(slice => {
  const start = performance.now();
  viewer.scan.slice = slice;
  viewer.draw();
  viewer.panels.forEach(panel => panel.context.getImageData(0, 0, 1, 1));  // finishes the drawing
  return (performance.now() - start) / 1000;
})"""


def timed(tab: Tab, act: Callable[[], object], condition: str) -> float:
    tab.settle().page.evaluate(_WATCH, condition)
    act()
    seconds: float = tab.page.evaluate("window.elapsed")
    tab.page.wait_for_timeout(1500)  # whatever follows must not be counted with the next step
    return seconds


def outlines(count: int) -> str:
    return f"{_DRAWN} && viewer.panels.filter(panel => panel.layer).length >= {count}"


def new_outline(tab: Tab) -> str:
    return f"{_DRAWN} && viewer.data.layers[0].id != '{tab.ask_viewer('viewer.data.layers[0].id')}'"


def change_page(tab: Tab, title: str) -> float:
    link = tab.page.get_by_test_id("stSidebarNavLink").filter(has_text=re.compile(title))
    arrived = f"document.querySelector('h1')?.innerText.startsWith('{title}') && {_IDLE}"
    return timed(tab, link.click, f"{arrived} && {_CHARTS_DRAWN} && (!viewer || {_DRAWN})")


def change_chart(tab: Tab, title: str, key: str) -> float:
    shown = f"document.querySelector('.st-key-{key} .main-svg') && {_IDLE} && {_CHARTS_DRAWN}"
    return timed(tab, tab.page.get_by_role("tab", name=title).click, shown)


def write_cohort_table(folder: Path) -> None:
    """A made-up table of 10,008 rows: 417 subjects, two sides, two visits and two methods."""
    rng, rows = np.random.default_rng(0), []
    sizes = rng.lognormal(0, 0.15, 417)
    typical_mm3 = {"femoral": 12_000, "tibial": 4_000, "patellar": 2_500}
    for subject, side, visit in product(range(len(sizes)), ("left", "right"), ("V00", "V01")):
        flags = int(rng.random() < 0.03)
        knee = {"knee": f"{subject}_{visit}_{side}", "subject": subject, "visit": visit}
        knee |= {"side": side, "status": "ok", "provenance": "automatic", "notes": SIMULATED_NOTE}
        knee |= {"flags": flags, "flag_messages": "The joint is cut off." * flags}
        for method, part in product(("unet", "acmm"), typical_mm3):
            volume_mm3 = typical_mm3[part] * sizes[subject] * rng.normal(1, 0.03)
            rows.append(knee | {"method": method, "cartilage": part, "volume_mm3": volume_mm3})
    folder.mkdir(exist_ok=True)
    pd.DataFrame(rows, columns=list(COLUMNS)).to_csv(table_path(folder), index=False)


def cohort_round(tab: Tab) -> Iterator[Timing]:
    write_cohort_table(folder := tab.server.log.parent / "cohort")
    tab.go_to("Cohort").page.get_by_label("Folder of the run").fill(str(folder))
    listed = f"document.querySelector('[data-testid=stDataFrame] canvas') && {_IDLE}"
    yield "Cohort of 10,008 rows, opening it", 2, timed(tab, lambda: tab.press("Enter"), listed)
    for title, key in _COHORT_CHARTS.items():
        yield f"Cohort of 10,008 rows, to {title}", 0.5, change_chart(tab, title, key)


def one_round(tab: Tab, scan: Path) -> Iterator[Timing]:
    tab.open().main.locator("img").wait_for()
    sample = tab.button("Open the sample knee")
    yield "Sample, from the button to four overlays", 5, timed(tab, sample.click, outlines(4))

    tab.wait_in_viewer("viewer.scan.nextMissing() === null")
    index = tab.ask_viewer("viewer.scan.slice")
    slices = tab.ask_viewer(_SCROLL)
    yield "Scrolling four panels, mean slice", 0.025, statistics.mean(slices)
    yield "Scrolling four panels, 95th percentile", 0.025, float(np.percentile(slices, 95))
    tab.show_slice(index + 1)

    tab.page.get_by_text("Parameters", exact=True).click()
    tab.page.get_by_role("tab", name="BSSM").click()
    changed = timed(tab, lambda: tab.choose("Edge operator", "Roberts"), new_outline(tab))
    yield "Changed parameter, on the current slice", 0.3, changed

    for title in _PAGES:
        if title in _COMPUTING_PAGES:
            yield f"First visit to {title}, with its work", 5, change_page(tab, title)
            change_page(tab, "Download")
        yield f"Change of page, to {title}", 0.5, change_page(tab, title)
        for chart, key in _COMPARE_CHARTS.items() if title == "Compare" else ():
            yield f"Change of chart, to {chart}", 0.5, change_chart(tab, chart, key)

    tab.edit("Shape model")
    rows, columns = np.nonzero(tab.labels_on_view() == 4)
    first, last = ((rows[columns == end].mean(), end) for end in (columns.min(), columns.max()))
    tab.click((first[0], first[1] + 12))
    tab.wait_until_saved().page.wait_for_timeout(3000)
    clicked = timed(tab, lambda: tab.click((last[0], last[1] - 12)), new_outline(tab))
    yield "Last click to the shape model's outline", 0.3, clicked
    for saved in tab.server.data.glob("edits/*"):
        saved.unlink()

    tab.open().main.locator("img").wait_for()
    uploaded = timed(tab, lambda: tab.uploader.set_input_files(scan), _DRAWN)
    yield "Upload's end to the first slice", 2, uploaded
    yield from cohort_round(tab)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scan", type=Path, default=SAMPLE_SCAN, help="the file to upload")
    parser.add_argument("--rounds", type=int, default=3, help="rounds after the first")
    arguments = parser.parse_args()
    timings = defaultdict(list)
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(Path(folder)) as server,
        sync_playwright() as playwright,
    ):
        context = launch_chromium(playwright).new_context(viewport={"width": 1440, "height": 900})
        tab = Tab(context, server)
        for _ in range(arguments.rounds + 1):
            for name, target, seconds in one_round(tab, arguments.scan):
                timings[name, target].append(seconds)
    print("| In the browser | Target (ms) | New server (ms) | Median after (ms) |")
    print("|---|--:|--:|--:|")
    for (name, target), (first, *later) in timings.items():
        cells = (f"{1000 * seconds:,.0f}" for seconds in (target, first, statistics.median(later)))
        print(f"| {name} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
