"""From an upload to the table of areas, with no click on the image and no parameter touched."""

import io
import json
import re
import zipfile

import pandas
from playwright.sync_api import expect

import cartcore
from cartcore.io.dicom.writer import dicom_zip
from cartcore.simulate.knee import simulate_knee
from tests.browser.driver import ROOT, Server
from tests.browser.knees import DEFAULT_TITLES


def test_an_upload_gives_the_areas_that_python_gives(tab, knee_zip):
    expected = cartcore.segment(cartcore.load(knee_zip)).areas()
    tab.open().upload(knee_zip).button("Find the cartilage").click()
    tab.wait_for_outlines(*DEFAULT_TITLES)

    by_slice = expected[expected["method"] == "bssm"].groupby("slice")["pixels"].sum()
    number = tab.ask_viewer("viewer.scan.slice") + 1
    assert by_slice[number] > 0.8 * by_slice.max()
    expect(tab.viewer.locator("output")).to_have_text(f"Slice {number} of 32")
    tab.page.mouse.move(*tab.place(128, 128))
    tab.page.mouse.wheel(0, -100)
    expect(tab.viewer.locator("output")).to_have_text(f"Slice {number - 1} of 32")
    on_slice = expected[expected["slice"] == number - 1].groupby("method", sort=False)
    readouts = ["".join(f"{a:.0f}" for a in rows["area_mm2"]) for _, rows in on_slice]
    # The U-Net's readout goes on with the menisci, which are in no table.
    patterns = [re.compile(rf"^{text}{'.*' * (text is readouts[-1])}mm²$") for text in readouts]
    expect(tab.viewer.locator(".readout")).to_have_text(patterns)

    tab.go_to("Download")
    pandas.testing.assert_frame_equal(tab.table("areas.csv"), expected, check_dtype=False)
    first = json.loads(tab.download("run.json"))
    names = zipfile.ZipFile(io.BytesIO(tab.download("results.zip"))).namelist()
    assert {"areas.csv", "volumes.csv", "run.json", "bssm.nii.gz", "acmm.nii.gz"} <= set(names)

    # Outlines travel once. A browser that has dropped them gets them again.
    tab.go_to("Segment").wait_for_outlines(*DEFAULT_TITLES)
    tab.page.evaluate("""() => {
      const get = Map.prototype.get;
      Map.prototype.get = function (key) {
        if (!get.call(this, key)?.hasBones) return get.call(this, key);
        window.dropped = Map.prototype.get = get;
      };
    }""")
    tab.go_to("Download").go_to("Segment").wait_for_outlines(*DEFAULT_TITLES)
    assert tab.page.evaluate("Boolean(window.dropped)")
    tab.go_to("Download")

    # One method's parameter changes, and stays changed. What it does not reach is not run again.
    tab.go_to("Segment").page.get_by_text("Parameters", exact=True).click()
    tab.page.get_by_role("tab", name="BSSM").click()
    before = tab.ask_viewer("viewer.data.layers[0].id")
    tab.choose("Edge operator", "Roberts")
    tab.wait_in_viewer(f"viewer.data.layers[0].id != '{before}'")
    second = json.loads(tab.go_to("Load").go_to("Segment").go_to("Download").download("run.json"))
    assert "roberts" in second["methods"]["bssm"]["parameters"].values()
    assert second["seconds"]["bssm"] != first["seconds"]["bssm"]
    for step in ("locate", "nncm", "acmm"):
        assert second["seconds"][step] == first["seconds"][step]

    tab.go_to("Segment").page.get_by_text("Parameters", exact=True).click()
    tab.page.get_by_role("tab", name="BSSM").click()
    before = tab.ask_viewer("viewer.data.layers[0].id")
    tab.button("Reset to the defaults").click()
    tab.wait_in_viewer(f"viewer.data.layers[0].id != '{before}'").go_to("Download")
    pandas.testing.assert_frame_equal(tab.table("areas.csv"), expected, check_dtype=False)


def test_bright_marrow_is_refused_and_one_button_runs_the_network(tab, tmp_path):
    knee = simulate_knee(1, shape=(16, 160, 160), spacing_mm=(4.0, 0.75, 0.75), sequence="t1")
    (tmp_path / "t1.zip").write_bytes(dicom_zip(knee.series))
    tab.open().upload(tmp_path / "t1.zip").go_to("Segment")
    expect(tab.main.get_by_role("alert").first).to_contain_text("marrow")
    tab.wait_for_outlines("U-Net").button("recommended").click()
    tab.button("Run the U-Net instead").click()
    tab.wait_for_outlines("U-Net")

    # These 64 mm of slices end inside the joint, and the flag leads to where.
    flags = tab.main.get_by_test_id("stExpander").filter(has_text="to check")
    link = flags.get_by_role("button", name="Slice").first
    number = link.inner_text().split()[-1]
    link.click()
    expect(tab.viewer.locator("output.flagged")).to_have_text(f"Slice {number} of 16")

    count = flags.locator("summary p").inner_text()
    tab.edit("U-Net").press("b")
    tab.click((80, 80))
    expect(tab.main).to_contain_text("1 of 16 slices corrected")
    expect(tab.settle().main).to_contain_text(count)


def test_every_page_can_be_the_first_one_opened(new_tab, tmp_path):
    with Server(tmp_path) as fresh:
        tab = new_tab(fresh).open("download")
        expect(tab.page.get_by_test_id("stSidebar")).to_contain_text("How it works")
        tab.button("Open the sample knee").click()
        expect(tab.main).to_contain_text("Simulated knee")
        tab = new_tab(fresh)
        for page in sorted((ROOT / "pages").glob("*.py")):
            tab.open(page.stem)
            expect(tab.page).to_have_url(f"{fresh.url}/{page.stem}")
            expect(tab.main.locator("button, input").first).to_be_attached()
            expect(tab.page.get_by_role("dialog")).to_have_count(0)
