"""Closed meshes of cartilage, menisci and bone, to draw and to download."""

from dataclasses import dataclass

import numpy as np

from cartcore.io.exports.meshes import mesh_bytes
from cartcore.measure.morphometry import Morphometry
from cartcore.measure.morphometry.mesh import Floats, Indices, Mesh, grid_mm_to_patient
from cartcore.measure.morphometry.surfaces import Lattice, box_around, terrace_free_sigma_mm
from cartcore.measure.morphometry.thickness import Layer
from cartcore.segmentation import Cartilage, Mask, Segmentation
from cartcore.tissues import Label

BONE_STEP_MM = 1.6
BONE_MARGIN_MM = 22.0


@dataclass(frozen=True, eq=False)
class Solid:
    """A closed mesh. For cartilage, `source` is each vertex's index in its layer."""

    mesh: Mesh
    source: Indices


def cartilage_solid(layer: Layer) -> Solid:
    """The underside, the top and the rim between them."""
    level = np.where(layer.covered, 1, -1) * np.clip(np.abs(layer.cover - 0.5), 0.02, 0.5)
    under, source = layer.surface.clipped(level)
    lifts = np.column_stack([layer.normals * layer.thickness_mm[:, None], layer.covered])
    lifts = layer.surface.blur(lifts, 0.7)[source]
    lifts_mm = lifts[:, :3] / lifts[:, 3:]
    # Lifting over a hollow would crease the top, were neighbours not lifted alike.
    top_mm = under.vertices_mm + under.blur(lifts_mm, 1.0)
    (start, end), up = under.border_edges.T, len(under)
    triangles = [
        under.triangles[:, ::-1],
        under.triangles + up,
        np.column_stack([start, end, end + up]),
        np.column_stack([start, end + up, start + up]),
    ]
    mesh = Mesh(np.concatenate([under.vertices_mm, top_mm]), np.concatenate(triangles))
    return Solid(mesh, np.tile(source, 2))


def bone_solid(segmentation: Segmentation, cartilage: Cartilage) -> Mesh | None:
    """The bone near its cartilage, cut off flat, and coarse enough to turn smoothly."""
    spacing_mm = np.array(segmentation.grid.spacing_mm)
    box = box_around(segmentation.mask(cartilage), spacing_mm, BONE_MARGIN_MM)
    lattice = Lattice.over(box, spacing_mm, BONE_STEP_MM)
    bone = segmentation.labels[box] == cartilage.bone_label
    return _closed_surface(bone, lattice, max(1.5, terrace_free_sigma_mm(spacing_mm)))


def menisci_solid(segmentation: Segmentation) -> Mesh | None:
    """Both menisci, blurred no more than the voxels need, since their inner edges are thin."""
    spacing_mm = np.array(segmentation.grid.spacing_mm)
    menisci = segmentation.labels == Label.MENISCI.value
    box = box_around(menisci, spacing_mm, 3.0)
    return _closed_surface(
        menisci[box], Lattice.over(box, spacing_mm, 0.6), np.maximum(0.4, spacing_mm / 2)
    )


def _closed_surface(mask: Mask, lattice: Lattice, sigma_mm: float | Floats) -> Mesh | None:
    field = 0.5 - lattice.blur(mask, sigma_mm)
    for axis in range(3):
        np.moveaxis(field, axis, 0)[[0, -1]] = 0.5
    return lattice.zero_surface(field)


def mesh_files(morphometry: Morphometry, file_type: str) -> dict[str, bytes]:
    """Each tissue as "stl" or "ply", in LPS millimetres. PLY holds thickness too."""
    segmentation, files = morphometry.segmentation, {}
    to_patient = grid_mm_to_patient(segmentation.grid)

    def add(label: int, mesh: Mesh, **values: Floats) -> None:
        mesh = mesh.transformed(to_patient)
        name = f"{Label(label).name.lower()}.{file_type}"
        files[name] = mesh_bytes(mesh.vertices_mm, mesh.triangles, file_type, values)

    for cartilage, layer in morphometry.layers.items():
        solid = cartilage_solid(layer)
        add(cartilage.label, solid.mesh, thickness_mm=layer.thickness_mm[solid.source])
        if layer.bone and (bone := bone_solid(segmentation, cartilage)):
            add(cartilage.bone_label, bone)
    if segmentation.slice_is_labelled.all() and (menisci := menisci_solid(segmentation)):
        add(Label.MENISCI, menisci)
    return files
