"""The ways in other than a plain upload, and what the Load page asks."""

import nibabel
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser.knees import write_disc


def test_a_folder_of_pictures_is_asked_for_its_spacing_and_can_be_turned(tab, knee, tmp_path):
    folder = tmp_path / "pictures"
    folder.mkdir()
    for number, plane in enumerate(knee.series.voxels[::2, ::2, ::2], start=1):
        Image.fromarray(plane.clip(0, 255).astype(np.uint8)).save(folder / f"{number}.png")
    tab.open().page.locator("input[webkitdirectory]").set_input_files(folder)
    expect(tab.main).to_contain_text("do not give the size of a voxel")
    expect(tab.viewer).to_have_count(0)
    for name, mm in (("slices", "5.6"), ("rows", "0.9"), ("columns", "0.9")):
        tab.page.get_by_label(f"Between {name} (mm)").fill(mm)
    tab.button("Use this spacing").click()
    tab.wait_for_image()
    expect(tab.main).to_contain_text("16, 5.6 mm apart")

    def greys():
        return np.reshape(tab.ask_viewer("[...viewer.scan.slices[5]]"), (128, 128))

    before, series = greys(), tab.ask_viewer("viewer.data.series")
    tab.button("Front to back").click()
    tab.wait_in_viewer(f"viewer.data.series != '{series}' && viewer.scan.slices[5]")
    np.testing.assert_allclose(greys(), before[:, ::-1], atol=25)


@pytest.mark.real_scans
def test_of_a_whole_exam_the_right_series_opens_and_another_can_be_looked_at(tab, shared, tmp_path):
    tab.open().page.get_by_label("A path on this computer").fill(
        str(shared / "knees" / "clinical_study.zip")
    )
    tab.press("Enter")
    tab.wait_for_image()
    expect(tab.main).to_contain_text("Chose series 3")
    expect(tab.main).to_contain_text("24, 4.29 mm apart")
    expect(tab.main.locator("img.thumbnail[src^='data:']")).to_have_count(6)
    expect(tab.page.get_by_role("button", name="Series 5").first).to_be_disabled()
    (tmp_path / "areas.csv").write_text("slice,cartilage,area_mm2\n5,femoral,100")
    tab.add_reference(tmp_path / "areas.csv").go_to("Segment")
    tab.page.get_by_text("Parameters", exact=True).click()
    tab.page.get_by_text("Box", exact=True).click()

    (tmp_path / "wrong.zip").write_text("no scan")
    tab.go_to("Load").uploader.set_input_files(tmp_path / "wrong.zip")
    expect(tab.main.get_by_role("alert")).to_contain_text("wrong.zip")
    tab.settle().button("Series 6").click()
    expect(tab.main).to_contain_text("6: SAG T1")
    expect(tab.main).not_to_contain_text("In use:")
    tab.settle().button("Series 3").click()
    expect(tab.main).to_contain_text("In use: a table of areas")
    expect(tab.settle().go_to("Download").main).to_contain_text("BSSM: searched the box.")


def test_a_reference_is_mapped_by_the_user_and_travels_in_the_study_file(tab, new_tab, tmp_path):
    disc = nibabel.load(write_disc(tmp_path / "disc.nii.gz"))
    labels = np.zeros(disc.shape, np.uint8)
    labels[:, 20:24, 40:200] = 11
    nibabel.save(nibabel.Nifti1Image(labels, disc.affine), tmp_path / "labels.nii.gz")
    tab.open().upload(tmp_path / "disc.nii.gz")
    tab.page.get_by_text("Reference, if you have one").click()
    tab.page.locator("input[type=file]").last.set_input_files(tmp_path / "labels.nii.gz")
    tab.choose("Value 11", "Tibial cartilage")
    tab.button("Use these labels").click()
    expect(tab.main).to_contain_text("a label map of tibial cartilage, on 12 of 12 slices")

    tab.edit("Manual tracing").press("b")
    tab.drag((60, 60), (60, 100))
    drawn = tab.labels_on_view()
    saved = tmp_path / "study.cartcore"
    saved.write_bytes(tab.wait_until_saved().go_to("Download").download("study.cartcore"))
    for edits in tab.server.data.glob("edits/*"):
        edits.unlink()

    other = new_tab().open().upload(saved)
    expect(other.main).to_contain_text("a label map of tibial cartilage")
    np.testing.assert_array_equal(other.edit("Manual tracing").labels_on_view(), drawn)
