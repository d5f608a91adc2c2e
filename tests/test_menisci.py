"""Label 7, painted as a block on the tibial cartilage of a simulated knee."""

import io
from dataclasses import replace

import nibabel
import nrrd
import numpy as np
import pydicom
import pytest
import trimesh
from PIL import Image

import cartcore
from cartcore.io.dicom.writer import dicom_zip
from cartcore.io.labels.numbering import label_named, painting_order
from cartcore.io.sources.refusals import MappingNeeded
from cartcore.locate.locator import Located
from cartcore.measure.morphometry.solids import mesh_files
from cartcore.outputs import output_files
from cartcore.study.archive import study_bytes
from tests.study.conftest import paint
from tests.test_released_files import folder

__all__ = ["folder"]
MINT = (0x44, 0xBB, 0x99)


@pytest.fixture(scope="module")
def bare(knee):
    return knee.truth.labels * (knee.truth.labels < 7)


@pytest.fixture(scope="module")
def labels(bare):
    """Over the front of the tibial cartilage in each slice, 10 × 20 pixels where there is room."""
    painted = bare.copy()
    for plane in painted:
        if (tibial := np.argwhere(plane == 4)).size:
            row, column = tibial[tibial[:, 1].argmin()]
            block = plane[row - 10 : row, column - 10 : column + 10]
            block[block == 0] = 7
    return painted


@pytest.fixture(scope="module")
def series(knee):
    return cartcore.load(("knee.zip", dicom_zip(knee.series)))


@pytest.fixture
def new_study(knee, series, labels):
    def make(found=labels, owner=None):
        study = cartcore.Study(series, owner=owner, located=Located(knee.anatomy, found))
        study.run("unet")
        return study

    return make


def test_only_the_unet_has_menisci_and_only_it_and_the_tracing_take_them(new_study, labels):
    study = new_study()
    np.testing.assert_array_equal(study.automatic("unet").labels, labels)
    assert 7 not in study.run("bssm").labels
    with pytest.raises(cartcore.InputError, match="Draw no other"):
        paint(study, "bssm", 3, 0, 0, label=7)


def test_no_measure_changes(new_study, knee, bare, labels):
    tables = []
    for found in bare, labels:
        study = new_study(found)
        study.set_reference(replace(knee.truth, labels=found))
        files = output_files(study, ["morphometry"])
        tables.append([study.flags(), *(files[name] for name in files if name.endswith(".csv"))])
    assert len(tables[0]) == 5
    assert tables[0] == tables[1]


def test_every_export_holds_them_and_reads_back(new_study, series, labels, tmp_path):
    cartcore.export(new_study(), tmp_path, ["nrrd", "dicom-seg", "study", "report"])
    count = np.count_nonzero(labels == 7)
    assert (np.asarray(nibabel.load(tmp_path / "unet.nii.gz").dataobj) == 7).sum() == count > 1000
    values, header = nrrd.read(str(tmp_path / "unet.seg.nrrd"))
    assert (header["Segment6_Name"], header["Segment6_LabelValue"]) == ("Menisci", "7")
    assert (values == 7).sum() == count
    segment = pydicom.dcmread(tmp_path / "unet.dcm").SegmentSequence[6]
    assert (
        segment.SegmentedPropertyTypeCodeSequence[0].CodeValue
        == pydicom.sr.codes.SCT.Meniscus.value
    )
    for name in "unet.nii.gz", "unet.seg.nrrd", "unet.dcm":
        np.testing.assert_array_equal(cartcore.load_labels(tmp_path / name, series).labels, labels)
    opened = cartcore.open_study(tmp_path / "study.cartcore")
    np.testing.assert_array_equal(opened.automatic("unet").labels, labels)
    assert 7 not in opened.anatomy.bones
    assert '#44BB99"></span>Menisci' in (tmp_path / "report.html").read_text("utf-8")


def test_an_overlay_outlines_them(series):
    study = cartcore.Study(series)
    paint(study, "tracing", 2, slice(10, 20), slice(30, 50), label=7)
    content = output_files(study, ["png"])["overlays/tracing-003.png"]
    outline = np.argwhere((np.asarray(Image.open(io.BytesIO(content))) == MINT).all(axis=2))
    assert (outline.min(axis=0).tolist(), outline.max(axis=0).tolist()) == ([40, 120], [79, 199])


def test_their_mesh_is_closed_and_has_their_volume_and_place(knee, bare):
    def meshes(found):
        return mesh_files(cartcore.measure_morphometry(replace(knee.truth, labels=found)), "stl")

    assert "menisci.stl" not in meshes(bare)
    block = bare.copy()
    block[10:20, 10:22, 10:40] = 7
    mesh = trimesh.load(io.BytesIO(meshes(block)["menisci.stl"]), "stl")
    assert mesh.is_watertight
    assert mesh.volume == pytest.approx(28 * 5.4 * 13.5, rel=0.05)
    centre_mm = knee.truth.grid.affine_lps @ (14.5, 15.5, 24.5, 1)
    assert mesh.center_mass == pytest.approx(centre_mm[:3], abs=0.1)


def test_they_are_painted_erased_filled_and_saved(new_study, labels):
    study = new_study(owner="ada")
    index = int((labels == 7).sum(axis=(1, 2)).argmax())
    study.edit_slice("unet", index, labels[index] * (labels[index] != 7))
    for number, width in (2, 10), (6, 30):
        paint(study, "tracing", number, slice(10, 20), slice(10, 10 + width), label=7)
    study.fill_between("tracing")
    for again in new_study(owner="ada"), cartcore.open_study(study_bytes(study)):
        assert 7 not in again.current("unet").labels[index]
        traced = (again.tracing.labels[2:7] == 7).sum(axis=(1, 2))
        assert traced.tolist() == [100, 150, 200, 250, 300]


@pytest.mark.parametrize("source", ["saved edits", "study file"])
def test_a_slice_corrected_before_there_were_menisci_gains_the_networks(
    folder, monkeypatch, source
):
    stored = cartcore.open_study(folder / "study.cartcore")
    found = stored.located.network_labels.copy()
    found[:, :8, :8] = 7
    located = Located(stored.anatomy, found)
    monkeypatch.setattr("cartcore.study.study.locate", lambda *_: located)
    study = stored if source == "study file" else cartcore.Study(stored.series, owner="local")
    study.use_model(None)
    study.run("unet")
    expected = np.full((8, 8), 7)
    expected[:4, :5] = 2
    np.testing.assert_array_equal(study.current("unet").labels[4, :8, :8], expected)
    paint(study, "unet", 4, slice(4, 8), slice(0, 8), label=0)
    expected[4:] = 0
    for each in study, cartcore.open_study(study_bytes(study)):
        np.testing.assert_array_equal(each.current("unet").labels[4, :8, :8], expected)


def test_a_map_with_menisci_needs_no_mapping_and_a_mapping_still_decides(series, labels, bare):
    np.testing.assert_array_equal(cartcore.load_labels(labels, series).labels, labels)
    without = {label: label for label in range(7)}
    np.testing.assert_array_equal(cartcore.load_labels(labels, series, without).labels, bare)
    named = cartcore.load_labels(
        np.where(labels == 7, 20, labels), series, without | {20: "menisci"}
    )
    np.testing.assert_array_equal(named.labels, labels)


@pytest.mark.parametrize("other", ["fibula", "patella", "patellar cartilage", "one tibial plate"])
def test_another_tissue_numbered_7_is_asked_about(knee, series, bare, other):
    seventh = {
        "fibula": knee.anatomy.fibula,
        "patella": bare == 5,
        "patellar cartilage": bare == 6,
        "one tibial plate": (bare == 4) & (np.arange(32) < 16)[:, None, None],
    }[other]
    with pytest.raises(MappingNeeded, match="7 does not lie"):
        cartcore.load_labels(np.where(seventh, 7, bare), series)


def test_a_slice_with_only_menisci_is_not_taken_for_one_without_cartilage(series, labels):
    sparse = labels * (labels == 7)
    sparse[[9, 21]] = labels[[9, 21]]
    for choice in "detect", "non-empty":
        loaded = cartcore.load_labels(sparse, series, "2=2,4=4,7=7", labelled_slices=choice)
        assert np.flatnonzero(loaded.labelled_slices).tolist() == [9, 21]


def test_segments_are_known_by_name_and_lie_under_bone_and_cartilage():
    assert [label_named(name) for name in ("Medial meniscus", "lateral_meniscus", "Menisci")] == [
        7
    ] * 3
    others = "meniscofemoral ligament", "meniscus tear", "Meniscus lesion"
    assert [label_named(name) for name in others] == [None] * 3
    names = {1: "tibial cartilage", 2: "tibia", 3: "meniscus", 4: "fat"}
    assert painting_order(names) == [4, 3, 2, 1]


@pytest.mark.real_scans
def test_the_published_masks_keep_their_menisci(shared):
    traced = shared / "knees" / "traced"
    for path in traced / "pd_mask_b.nii.gz", *traced.glob("dess_?_mask.nii.gz"):
        stored = np.count_nonzero(np.asarray(nibabel.load(path).dataobj) == 7)
        assert np.count_nonzero(cartcore.load_labels(path).labels == 7) == stored
