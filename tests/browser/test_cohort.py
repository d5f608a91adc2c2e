"""The Cohort page in a real browser."""

import base64

import numpy as np
import pytest
from playwright.sync_api import expect

from cartcore.batch import Job, read_cohort, run_cohort
from cartcore.io.exports import image_nifti_bytes, nifti_bytes


@pytest.fixture
def cohort(knee, tmp_path):
    """A finished run: one knee at two visits, and a file that is no scan."""
    (tmp_path / "scan.nii.gz").write_bytes(image_nifti_bytes(knee.series))
    (tmp_path / "truth.nii.gz").write_bytes(nifti_bytes(knee.truth))
    (tmp_path / "broken.nii.gz").write_bytes(b"no scan")
    (tmp_path / "manifest.csv").write_text(
        "subject,visit,side,path,reference\n"
        "*a*,0,right,scan.nii.gz,truth.nii.gz\n"
        "*a*,12,right,scan.nii.gz,truth.nii.gz\n"
        "b,0,right,broken.nii.gz,\n"
    )
    run_cohort(tmp_path / "manifest.csv", tmp_path / "out", Job(methods=("unet", "bssm")), jobs=1)
    return tmp_path / "out"


def count_shown(tab, label):
    return (
        tab.page.get_by_test_id("stMetric").filter(has_text=label).get_by_test_id("stMetricValue")
    )


def test_a_knee_corrected_from_the_cohort_page_changes_the_table(tab, cohort, knee):
    folder = tab.open().go_to("Cohort").page.get_by_label("Folder of the run")
    folder.fill(str(cohort.parent))
    folder.press("Enter")
    expect(tab.main).to_contain_text("holds no cohort")
    folder.fill(str(cohort))
    folder.press("Enter")
    for label, count in (("Knees", "3"), ("Failed", "1"), ("Corrected", "0")):
        expect(count_shown(tab, label)).to_have_text(count)
    expect(tab.main).to_contain_text("Subject *a*")
    expect(tab.main).to_contain_text("b_0_right failed. The file 'broken.nii.gz'")
    tab.settle().choose("Method", "BSSM")
    thumbnail = (cohort / "a-_0_right" / "thumbnail-bssm.png").read_bytes()
    expect(tab.main.locator("img")).to_have_attribute(
        "src", f"data:image/png;base64,{base64.b64encode(thumbnail).decode()}"
    )
    listed = tab.reload().table("cohort_review.csv")
    assert (set(listed.method), listed.femoral_mm3.count()) == ({"bssm"}, 2)
    row = listed.knee.tolist().index("a-_12_right")
    grid = tab.main.get_by_test_id("stDataFrame")
    expect(grid).to_contain_text("a-_12_right")
    # The grid takes a press only where it has already drawn the pointer.
    for act in grid.hover, grid.hover, grid.click:
        act(position={"x": 40, "y": 35 * (row + 1.5)})
    expect(tab.main.locator("h3")).to_have_text("a-_12_right")
    for name, text in (
        ("Distributions", "Femoral volume (mm³): median"),
        ("Agreement", "Median Dice"),
        ("Change by visit", "Change in total volume"),
    ):
        tab.page.get_by_role("tab", name=name).click()
        expect(tab.main).to_contain_text(text)

    tab.settle().button("Open in the editor").click()
    expect(tab.main.locator("h1")).to_have_text("Edit")
    expect(tab.viewer.locator(".tools")).to_be_visible()
    expect(tab.viewer.locator("figcaption")).to_have_text("BSSM")
    automatic = tab.wait_for_image().labels_on_view()
    tab.viewer.focus()
    tab.press("b", "1")
    tab.drag((100, 110), (100, 150))
    added_pixels = np.sum(tab.labels_on_view() == 2) - np.sum(automatic == 2)
    assert added_pixels > 40
    tab.wait_until_saved().page.get_by_role("link", name="update the cohort").click()
    expect(count_shown(tab, "Corrected")).to_have_text("1")

    table = read_cohort(cohort)
    [row] = table.query("provenance == 'corrected' and cartilage == 'femoral'").itertuples()
    assert (row.knee, row.method) == ("a-_12_right", "bssm")
    added_mm3 = added_pixels * knee.series.grid.voxel_volume_mm3
    assert row.volume_mm3 - row.automatic_volume_mm3 == pytest.approx(added_mm3, abs=0.01)
