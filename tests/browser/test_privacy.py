"""Nothing of one visitor reaches another, and nothing of the patient reaches a page.

That no request leaves the machine is checked after every browser test, in conftest.py.
"""

import io
import zipfile
from dataclasses import replace

import pydicom
import pytest
from playwright.sync_api import expect

from cartcore.io.dicom.writer import dicom_datasets
from tests.browser.driver import Server
from tests.browser.knees import write_disc

IDENTITY = {"PatientName": "Zzyzx^Quuxly", "PatientID": "ID77441", "PatientBirthDate": "19570312"}
MARKUP = "<b>x</b> **y** ![](//a.test/p) $z$ :red[w] :smile: www.a.test"


@pytest.fixture
def shared_server(tmp_path):
    """As an operator would start it for others, though still on loopback."""
    (tmp_path / "root").mkdir()
    hosts = {"STREAMLIT_SERVER_ALLOWED_HOSTS": "127.0.0.1 knees.test"}
    with Server(tmp_path, **hosts, CARTCORE_ROOT=str(tmp_path / "root")) as running:
        yield running


def test_five_visitors_keep_their_own_images_and_edits(new_tab, shared_server, tmp_path):
    # The last two have the same scan, so only their own keys keep their edits apart.
    scans = [write_disc(tmp_path / f"{n}.nii.gz", radius_mm=5 + 3 * min(n, 3)) for n in range(5)]
    tabs = [new_tab(shared_server, stranger=True).open() for _ in scans]
    for tab, scan in zip(tabs, scans, strict=True):
        tab.uploader.set_input_files(scan)
    for number, tab in enumerate(tabs, start=1):
        tab.wait_for_image().edit("Manual tracing").show_slice(number)
        tab.press("b")
        tab.drag((30, 30), (30, 60))
    for n, tab in enumerate(tabs):
        bright_mm2 = tab.ask_viewer("viewer.scan.slices[4].filter(grey => grey > 128).length") / 8
        assert bright_mm2 == pytest.approx(3.1416 * (5 + 3 * min(n, 3)) ** 2, rel=0.02)
        areas = tab.wait_until_saved().go_to("Download").table("areas.csv")
        assert set(areas["slice"]) == {n + 1}

    for tab in tabs[:-1]:
        tab.page.close()
    shared_server.restart()
    last = tabs[-1].open()
    last.page.get_by_label("A path in the server's shared folder").fill("../4.nii.gz")
    last.press("Enter")
    expect(last.main).to_contain_text("outside the folder that this server shares")
    assert set(last.upload(scans[-1]).go_to("Download").table("areas.csv")["slice"]) == {5}


def test_header_text_stays_text_and_identity_leaves_only_in_dicom_seg(tab, knee, tmp_path):
    upload = tmp_path / "Zzyzx_Quuxly.zip"
    with zipfile.ZipFile(upload, "w") as archive:
        for number, image in enumerate(dicom_datasets(replace(knee.series, description=MARKUP))):
            image.update(IDENTITY)
            with archive.open(f"Zzyzx/{number}.dcm", "w") as entry:
                content = io.BytesIO()
                image.save_as(content, enforce_file_format=True)
                entry.write(content.getvalue())
    broken = tmp_path / "**bold**.nii.gz"
    broken.write_bytes(b"not an image")

    tab.open().uploader.set_input_files(broken)
    expect(tab.main.get_by_role("alert")).to_contain_text("'**bold**.nii.gz'")
    tab.settle().upload(upload)
    for place in (tab.main.get_by_role("table"), tab.page.get_by_test_id("stSidebarUserContent")):
        assert MARKUP in place.inner_text().replace("\u2060", "")
        expect(place.locator("a, img, b, .katex")).to_have_count(0)
    seen = [tab.page.content().encode()]

    tab.edit("U-Net").go_to("Download")
    seen.append(tab.page.content().encode())
    for name in ("results.zip", "tables.xlsx", "study.cartcore", "unet-overlays.zip"):
        with zipfile.ZipFile(io.BytesIO(tab.download(name))) as archive:
            seen += [archive.read(entry) + entry.encode() for entry in archive.namelist()]
    seen += [tab.download(name) for name in ("report.html", "morphometry.csv", "unet.seg.nrrd")]
    seen.append(tab.server.log.read_bytes())
    for secret in (b"Zzyzx", b"Quuxly", b"ID77441", b"19570312"):
        assert not any(secret in content for content in seen)
    assert not [path for path in tab.server.temporary.rglob("*") if path.is_file()]

    expect(tab.button("unet.dcm")).to_have_count(0)
    tab.page.get_by_text("DICOM SEG, with the patient's identity").click()
    expect(tab.page.get_by_text("carries the patient's name")).to_be_visible()
    assert pydicom.dcmread(io.BytesIO(tab.download("unet.dcm"))).PatientID == "ID77441"
