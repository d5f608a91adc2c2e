"""Drawing, and finding what was drawn in the downloads, whatever happens in between."""

import io
import json
import zipfile

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.driver import Server
from tests.browser.knees import DEFAULT_TITLES, SHAPE, read_dicom_mask, read_mask, write_disc

FIRST_LAYER = "viewer.data.layers[0].id"
RIGHTMOST_TIBIAL = """viewer.panels[0].layer.mask(viewer.scan.slice).reduce(
    (most, label, i) => label == 4 ? Math.max(most, i % viewer.geometry.columns) : most, 0)"""


@pytest.fixture
def disc(tmp_path):
    return write_disc(tmp_path / "disc.nii.gz")


def draw_box(tab, top, left, bottom, right):
    """A polygon round exactly the pixels of [top:bottom, left:right]."""
    top, left, bottom, right = (edge - 0.5 for edge in (top, left, bottom, right))
    tab.click((top, left), (top, right), (bottom, right), (bottom, left))
    tab.press("Enter")


def traced(tab):
    return read_mask(tab.go_to("Download").download("tracing.nii.gz"))


def test_polygon_brush_eraser_fill_and_undo_give_the_shapes_drawn(tab, disc):
    tab.open().upload(disc).edit("Manual tracing")
    expected = np.zeros(SHAPE, np.uint8)
    for number, right in ((2, 100), (6, 140)):
        tab.show_slice(number)
        draw_box(tab, 20, 60, 30, right)
    tab.press("f")
    expected[1, 20:30, 60:100] = expected[5, 20:30, 60:140] = 2

    tab.show_slice(9)
    tab.press("b", "2", "]", "]", "]", "]")
    tab.drag((60.5, 40), (60.5, 200))
    stroke_mm2 = (tab.labels_on_view() == 4).sum() * 0.125
    assert stroke_mm2 == pytest.approx(40 * 4 + np.pi * 2**2, rel=0.02)
    tab.press("e")
    tab.drag((40, 120.5), (80, 120.5))
    expected[8] = tab.labels_on_view()
    assert (expected[8] == 4).sum() * 0.125 == pytest.approx(stroke_mm2 - 4 * 4)
    tab.press("Delete", "Control+z", "Control+z", "Control+y")

    tab.show_slice(10)
    tab.press("x")
    tab.show_slice(11)
    tab.press("b")
    tab.drag((90, 90), (95, 95))
    tab.press("Control+z")
    tab.wait_until_saved()
    expect(tab.main).to_contain_text("4 of 12 slices traced, 3 filled in")
    assert tab.marked_slices("filled") == [3, 4, 5]
    tab.show_slice(3)
    expect(tab.viewer.locator(".readout")).to_have_text("63untracedmm², filled in")
    tab.show_slice(9)
    tab.press("c")
    expect(tab.viewer.locator(".readout [title=Femoral]")).to_have_text("0")

    mask = traced(tab)
    drawn = [0, 1, *range(5, 12)]
    np.testing.assert_array_equal(mask[drawn], expected[drawn])
    areas = tab.table("areas.csv").pivot(index="slice", columns="cartilage", values="pixels")
    assert areas["femoral"].to_dict() == {2: 400, 3: 500, 4: 600, 5: 700, 6: 800, 9: 0, 10: 0}
    assert areas.loc[9, "tibial"] == (expected == 4).sum()


def test_no_stroke_is_lost_to_haste_a_stalled_server_or_a_change_of_page(tab, disc):
    tab.open().upload(disc).edit("Manual tracing")
    tab.press("b")
    places = [tab.place(row, column) for row in (20, 40, 60, 80) for column in range(20, 220, 20)]
    for place in places[:20]:
        tab.page.mouse.click(*place)
    with tab.server.frozen():
        for place in places[20:]:
            tab.page.mouse.click(*place)
        drawn = tab.labels_on_view()
        expect(tab.viewer.locator(".status")).to_have_text("Saving…")
        tab.page.get_by_test_id("stSidebarNavLink").filter(has_text="Download").click()
    assert (drawn[20:81:20, 20:220:20] == 2).all()
    tab.wait_until_saved()
    np.testing.assert_array_equal(traced(tab)[4], drawn)


def test_two_tabs_draw_on_one_slice_without_undoing_each_other(tab, new_tab, disc):
    other = new_tab()
    for each in (tab, other):
        each.open().upload(disc).edit("Manual tracing")
    for each, top in ((tab, 20), (other, 50)):
        each.page.bring_to_front()
        draw_box(each, top, 60, top + 10, 100)
        each.wait_until_saved()
    tab.page.bring_to_front()
    tab.press("b", "2")
    tab.click((55, 80))
    tab.wait_until_saved().press("Control+z", "Control+z")
    tab.wait_until_saved()
    mask = traced(tab)
    assert (mask[4, 50:60, 60:100] == 2).sum() == np.count_nonzero(mask) == 400


def test_keys_and_tools_change_only_what_is_meant(tab, disc):
    tab.open().upload(disc).go_to("Edit").choose("Work on", "Manual tracing")
    expect(tab.viewer.locator("figcaption")).to_have_text("Tracing")
    tab.wait_for_image().press("b")
    expect(tab.viewer.get_by_role("button", name="Brush")).to_have_attribute("aria-pressed", "true")
    expect(tab.page.get_by_role("combobox", name="Work on")).to_have_value("Manual tracing")

    tab.press("p")
    draw_box(tab, 20, 60, 30, 100)
    tab.press("2")
    tab.click((39.5, 59.5), (39.5, 99.5), (49.5, 99.5), (90, 200))
    tab.press("Backspace")
    tab.click((49.5, 59.5))
    tab.press("Enter", "Backspace")

    tab.viewer.get_by_title("Show or hide: tibial").click()
    tab.press("e")
    tab.drag((10, 80.5), (60, 80.5))
    tab.wait_until_saved()
    assert np.bincount(traced(tab).ravel())[[2, 4]].tolist() == [400 - 10 * 8, 400]


def test_a_stroke_waits_while_the_disk_is_full(tab, disc):
    tab.open().upload(disc).edit("Manual tracing")
    with tab.server.without_room():
        draw_box(tab, 20, 60, 30, 100)
        expect(tab.viewer.locator(".status")).to_have_text("Not saved")
        expect(tab.main).to_contain_text("has room")
        tab.reload().wait_for_image()
        expect(tab.viewer.locator(".status")).to_have_text("Not saved")
        assert (tab.labels_on_view() == 2).sum() == 400
    expect(tab.viewer.locator(".status")).to_have_text("All edits saved")
    assert not tab.warns_on_closing()
    assert (traced(tab) == 2).sum() == 400


def test_a_correction_survives_a_rerun_a_reload_and_a_killed_server(new_tab, knee_zip, tmp_path):
    with Server(tmp_path) as server:
        tab = new_tab(server).open().upload(knee_zip).edit("BSSM")
        index = tab.ask_viewer("viewer.scan.slice")
        automatic = tab.labels_on_view()
        column = int(np.median(np.nonzero(automatic == 4)[1]))
        bottom = np.flatnonzero(automatic[:, column] == 4).max()

        tab.drag((bottom + 0.5, column), (bottom + 3, column), (bottom + 6.5, column))
        dragged = tab.labels_on_view()
        assert (dragged[bottom : bottom + 6, column] == 4).all()
        assert dragged[bottom + 8, column] != 4
        assert np.ptp(np.nonzero(dragged != automatic)[1]) * 0.45 <= 10.5
        tab.press("b", "3")
        tab.drag((100, 120), (100, 140))
        tab.press("Control+z")
        np.testing.assert_array_equal(tab.labels_on_view(), dragged)
        tab.wait_until_saved()
        expect(tab.main).to_contain_text("1 of 32 slices corrected")

        tab.open().upload(knee_zip)
        expect(tab.main).to_contain_text("Your saved edits of this series are back: BSSM")
        tab.go_to("Segment")
        tab.page.get_by_text("Parameters", exact=True).click()
        before = tab.wait_for_outlines("BSSM, corrected", *DEFAULT_TITLES[1:]).ask_viewer(
            FIRST_LAYER
        )
        tab.page.get_by_text("Box", exact=True).click()
        tab.wait_in_viewer(f"{FIRST_LAYER} != '{before}'").edit("BSSM")

        # The server dies before it sees this stroke, which waits in the browser.
        with server.frozen():
            tab.press("b", "3")
            tab.drag((110, 120), (110, 140))
            expected = tab.labels_on_view()
            server.kill()
        assert expected[110, 130] == 6
        server.restart()
        assert tab.open().warns_on_closing()
        expect(tab.page.get_by_test_id("stSidebar")).to_contain_text("Edits wait in this tab")
        tab.upload(knee_zip).wait_until_saved()
        tab.go_to("Segment").wait_for_outlines("BSSM, corrected", *DEFAULT_TITLES[1:])
        expect(tab.main).to_contain_text("BSSM: searched the box.")
        expect(tab.page.get_by_test_id("stSidebar")).not_to_contain_text("Edits wait")

        corrected = read_dicom_mask(tab.go_to("Download").download("bssm-corrected.nii.gz"))[index]
        areas = tab.table("areas.csv").set_index(["method", "slice", "cartilage"])["pixels"]
        for label, cartilage in ((2, "femoral"), (4, "tibial"), (6, "patellar")):
            np.testing.assert_array_equal(corrected == label, expected == label)
            assert areas["bssm-corrected", index + 1, cartilage] == (expected == label).sum()
        np.testing.assert_array_equal(corrected == 4, dragged == 4)
        assert areas["bssm", index + 1, "patellar"] < areas["bssm-corrected", index + 1, "patellar"]


def test_clicks_guide_the_shape_model_and_a_contour_starts_the_snake(tab, knee, knee_zip):
    tibial = knee.truth.labels == 4
    index = int(tibial.sum(axis=(1, 2)).argmax())
    rows, columns = np.nonzero(tibial[index])
    short = int(np.percentile(columns, 65))
    ends = [(rows[columns == column].mean(), column) for column in (columns.min(), short)]

    tab.open().upload(knee_zip).edit("Shape model")
    tab.show_slice(index + 1)
    assert np.nonzero(tab.labels_on_view() == 4)[1].max() > short + 8
    tab.click(*ends)
    tab.wait_until_saved()
    tab.wait_in_viewer(f"Math.abs({RIGHTMOST_TIBIAL} - {short}) < 5")
    assert tab.marked_slices("guided") == [index + 1]

    # Ends that are refused leave no outline to draw on, and can be taken back.
    tab.drag(ends[1], (ends[0][0], ends[0][1] + 3))
    expect(tab.main).to_contain_text("mm apart")
    expect(tab.viewer.get_by_role("button", name="Brush")).to_have_count(0)
    tab.press("Control+z")
    tab.wait_in_viewer(f"Math.abs({RIGHTMOST_TIBIAL} - {short}) < 5")

    # The snake keeps to the part of the plate that the contour was drawn round.
    tab.edit("ACMM").press("s", "2")
    part = np.unique(columns[columns <= short])[::4]
    top = [(rows[columns == column].min() - 0.5, column) for column in part]
    bottom = [(rows[columns == column].max() + 0.5, column) for column in part]
    before = tab.labels_on_view()
    tab.drag(*top, *bottom[::-1])
    tab.press("Enter")
    tab.wait_until_saved()
    tab.wait_in_viewer(f"{RIGHTMOST_TIBIAL} != {np.nonzero(before == 4)[1].max()}")

    record = json.loads(tab.go_to("Download").download("run.json"))["methods"]
    assert record["asm"]["clicked_slices"] == record["acmm"]["clicked_slices"] == [index + 1]
    results = zipfile.ZipFile(io.BytesIO(tab.download("results.zip")))
    found = read_dicom_mask(results.read("asm.nii.gz"))[index] == 4
    assert (found & tibial[index]).sum() > 0.7 * found.sum() > 0


def test_menisci_are_drawn_erased_filled_hidden_and_downloaded(tab, disc):
    tab.open().upload(disc).edit("Manual tracing")
    tab.press("4")
    for number, right in ((2, 100), (4, 140)):
        tab.show_slice(number)
        draw_box(tab, 20, 60, 30, right)
    tab.press("f")
    tab.wait_until_saved()
    expect(tab.viewer.locator(".readout [title=Menisci]")).to_have_text("100")
    assert tab.ask_viewer("viewer.panels[0].layer.outlines(3).map(({ label }) => label)") == [7]
    tab.viewer.get_by_title("Show or hide: menisci").click()
    assert not tab.ask_viewer("viewer.isShown(7)")
    tab.viewer.get_by_title("Show or hide: menisci").click()
    tab.show_slice(2)
    tab.press("e")
    tab.drag((10, 80.5), (40, 80.5))
    tab.wait_until_saved()
    assert (traced(tab) == 7).sum(axis=(1, 2))[:5].tolist() == [0, 400 - 10 * 8, 600, 800, 0]
    assert tab.table("areas.csv").empty
