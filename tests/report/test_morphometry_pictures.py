import io
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from scipy.spatial.transform import Rotation

from cartcore.anatomy.plates import SUBREGIONS
from cartcore.measure.morphometry import measure_morphometry
from cartcore.measure.morphometry.flat import PIXEL_MM
from cartcore.measure.morphometry.solids import mesh_files
from cartcore.report.maps import thickness_map
from cartcore.report.surfaces import knee_3d
from cartcore.series import Grid, Side
from tests.measure.morphometry.shells import shell


@pytest.mark.parametrize("file_type", ["stl", "ply"])
def test_meshes_are_closed_and_lie_where_the_voxels_do(file_type):
    truth = shell("cylinder", 2.5, hole_mm=5)
    oblique = np.eye(4)
    oblique[:3, :3], oblique[:3, 3] = Rotation.from_rotvec([0.1, 0.2, 0.3]).as_matrix(), (80, -9, 4)
    grid = Grid(truth.segmentation.grid.shape, oblique @ truth.segmentation.grid.affine_lps)
    files = mesh_files(measure_morphometry(replace(truth.segmentation, grid=grid)), file_type)
    cartilage, bone = (
        trimesh.load(io.BytesIO(files[f"{name}.{file_type}"]), file_type)
        for name in ("femoral_cartilage", "femur")
    )
    assert cartilage.is_volume
    assert bone.volume > 0
    assert cartilage.volume == pytest.approx(truth.volume_mm3, rel=0.02)
    centre = grid.affine_lps @ [*np.argwhere(truth.segmentation.labels == 2).mean(axis=0), 1]
    assert cartilage.center_mass == pytest.approx(centre[:3], abs=0.2)
    if file_type == "ply":
        thickness_mm = cartilage.metadata["_ply_raw"]["vertex"]["data"]["thickness_mm"]
        assert thickness_mm.mean() == pytest.approx(2.5, abs=0.05)


def test_the_flat_map_shows_the_thickness_and_the_hole():
    truth = shell("cylinder", 2, tilt_degrees=(10, 0, 3), hole_mm=6)
    thickness, bare = thickness_map(measure_morphometry(truth.segmentation)).data[:2]
    assert np.nanmedian(thickness.z) == pytest.approx(2, abs=0.05)
    assert np.isfinite(bare.z).sum() * PIXEL_MM**2 == pytest.approx(truth.hole_mm2, rel=0.15)


def test_the_flat_map_names_its_regions_and_its_sides(measured):
    places = {label.text: label.x for label in thickness_map(measured).layout.annotations}
    assert {*SUBREGIONS, "TrF", "pMF", "pLF", "P", "← medial  ·  lateral →"} <= set(places)
    assert places["cMT"] < places["cLT"]
    left = thickness_map(measured.with_side(Side.LEFT)).layout.annotations
    assert "← lateral  ·  medial →" in {label.text for label in left}


def test_the_3d_figure_is_light(measured):
    traces = knee_3d(measured).data
    assert [trace.name for trace in traces if trace.name] == ["Femur", "Tibia", "Patella"]
    assert sum(len(trace.i) for trace in traces) < 150_000
