"""The open knee stays as it is through reloads, other pages and wrong files."""

import json

from playwright.sync_api import expect

from cartcore.io.exports import nifti_bytes
from tests.browser.knees import DEFAULT_TITLES, read_dicom_mask


def run_record(tab):
    return json.loads(tab.download("run.json"))


def leave_for(tab, title):
    tab.page.get_by_test_id("stSidebarNavLink").filter(has_text=title).click()


def test_choices_and_results_outlast_haste_a_reload_and_a_wrong_model(
    tab, knee, knee_zip, tmp_path
):
    (tmp_path / "truth.nii.gz").write_bytes(nifti_bytes(knee.truth, knee.series))
    tab.open().upload(knee_zip).add_reference(tmp_path / "truth.nii.gz")
    leave_for(tab, "Segment")
    expect(tab.viewer.locator("figcaption")).to_have_count(4)
    assert set(tab.go_to("Download").table("areas.csv").method) == {"bssm", "nncm", "acmm", "unet"}

    # Of the messages that come while it is busy, the server reads only the last.
    tab.go_to("Segment").page.get_by_text("Parameters", exact=True).click()
    expect(tab.page.get_by_text("Box", exact=True)).to_be_visible()
    tab.settle().page.evaluate("""() => {
      const { send } = WebSocket.prototype;
      WebSocket.prototype.send = () => (window.hasDropped = WebSocket.prototype.send = send);
    }""")
    tab.page.get_by_text("Box", exact=True).click()
    tab.page.wait_for_function("Boolean(window.hasDropped)")
    leave_for(tab, "Download")
    expect(tab.main.locator("h1")).to_have_text("Download")
    expect(tab.main).to_contain_text("BSSM: searched the box. NNCM: searched the box.")
    first = run_record(tab.settle())
    assert {each["region"] for each in first["methods"].values()} == {"box"}

    tab.go_to("Morphometry")
    expect(tab.main.locator(".st-key-thickness_map")).to_be_visible()
    tab.edit("NNCM").reload().wait_for_outlines("NNCM")
    expect(tab.go_to("Load").main).to_contain_text("In use: a label map")

    (tmp_path / "wrong.onnx").write_text("no network")
    tab.go_to("Segment").wait_for_outlines(*DEFAULT_TITLES).page.get_by_text(
        "Parameters", exact=True
    ).click()
    expect(tab.page.get_by_role("radio", name="Box")).to_be_checked()
    tab.uploader.set_input_files(tmp_path / "wrong.onnx")
    expect(tab.page.get_by_test_id("stToast")).to_contain_text("not a CartCore model")
    assert run_record(tab.settle().go_to("Download")) == first

    tab.go_to("Load").uploader.set_input_files(knee_zip)
    expect(tab.main).not_to_contain_text("In use: a label map")
    tab.settle().go_to("Segment").wait_for_outlines(*DEFAULT_TITLES)


def test_a_download_page_left_open_has_the_other_tabs_correction(tab, new_tab, knee_zip):
    waiting = new_tab().open().upload(knee_zip).edit("U-Net").go_to("Download")
    assert list(run_record(waiting)["methods"]) == ["unet"]
    tab.page.bring_to_front()
    tab.open().upload(knee_zip).edit("BSSM").press("b", "3")
    tab.drag((110, 120), (110, 140))
    index, drawn = tab.ask_viewer("viewer.scan.slice"), tab.labels_on_view()
    tab.wait_until_saved()

    waiting.page.bring_to_front()
    expect(waiting.button("bssm-corrected.nii.gz")).to_be_visible()
    assert (
        read_dicom_mask(waiting.settle().download("bssm-corrected.nii.gz"))[index] == drawn
    ).all()
