"""Smooth surfaces from voxels: a bone's, or the middle of a cartilage that has no bone."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree
from skimage.measure import marching_cubes

from cartcore.geometry import Box, bounding_box
from cartcore.measure.morphometry.mesh import Floats, Mesh, dot
from cartcore.segmentation import Mask

Field = NDArray[np.floating]

MESH_STEP_MM = 1.0


def box_around(mask: Mask, spacing_mm: Floats, margin_mm: float) -> Box:
    """The mask's bounding box with a margin, inside the volume."""
    margins = np.ceil(margin_mm / spacing_mm).astype(int)
    slices, rows, columns = (
        slice(max(extent.start - margin, 0), min(extent.stop + margin, size))
        for extent, margin, size in zip(bounding_box(mask), margins, mask.shape, strict=True)
    )
    return slices, rows, columns


def terrace_free_sigma_mm(spacing_mm: Floats) -> float:
    """The least blur that hides the steps between slices."""
    return max(1.2, 0.65 * float(spacing_mm.max()))


@dataclass(frozen=True, eq=False)
class Lattice:
    """A nearly isotropic grid that spans a box of voxels from face to face.

    It is symmetric about the box's centre, so a mirrored knee is sampled at mirrored points.
    """

    voxel_positions_mm: tuple[Floats, ...]
    node_positions_mm: tuple[Floats, ...]

    @classmethod
    def over(cls, box: Box, spacing_mm: Floats, step_mm: float = MESH_STEP_MM) -> "Lattice":
        voxels, nodes = [], []
        for extent, spacing in zip(box, spacing_mm, strict=True):
            voxels.append(np.arange(extent.start, extent.stop) * spacing)
            first, last = voxels[-1][0] - spacing / 2, voxels[-1][-1] + spacing / 2
            nodes.append(np.linspace(first, last, max(2, round((last - first) / step_mm) + 1)))
        return cls(tuple(voxels), tuple(nodes))

    @property
    def origin_mm(self) -> Floats:
        return np.array([nodes[0] for nodes in self.node_positions_mm])

    @property
    def step_mm(self) -> Floats:
        return np.array([nodes[1] - nodes[0] for nodes in self.node_positions_mm])

    def blur(self, mask: Mask, sigma_mm: float | Floats) -> Field:
        """The Gaussian-weighted share of the box's `mask` around each node."""
        field = mask.astype(np.float32)
        for axis in (2, 1, 0):
            offsets = self.node_positions_mm[axis][:, None] - self.voxel_positions_mm[axis]
            scaled = offsets / np.broadcast_to(sigma_mm, 3)[axis]
            # Cut off, since denormal weights would slow the product tenfold.
            weights = np.where(np.abs(scaled) < 5, np.exp(-0.5 * scaled**2), 0)
            weights /= weights.sum(axis=1, keepdims=True)
            field = np.tensordot(weights.astype(np.float32), field, axes=(1, 2))
        return field

    def sample(self, field: Field, points_mm: Floats) -> Floats:
        indices = ((points_mm - self.origin_mm) / self.step_mm).T
        return ndimage.map_coordinates(field, indices, np.float64, order=1, mode="nearest")

    def zero_surface(self, field: Field, where: Mask | None = None) -> Mesh | None:
        """Where the field crosses zero, facing its positive side."""
        if not field.min() < 0 < field.max():
            return None
        try:
            indices, triangles, _, _ = marching_cubes(field, 0.0, mask=where)
        except RuntimeError:  # scikit-image's word for "no crossing inside the mask"
            return None
        return Mesh(self.origin_mm + indices * self.step_mm, triangles.astype(np.intp))


def bone_surface(bone: Mask, lattice: Lattice, sigma_mm: float) -> Mesh | None:
    """The bone's surface, left open where the lattice ends."""
    return lattice.zero_surface(0.5 - lattice.blur(bone, sigma_mm))


def middle_surface(cartilage: Mask, box: Box, spacing_mm: Floats, outward: Floats) -> Mesh | None:
    """A sheet through the middle of the cartilage, reaching a little past its rim.

    Each patch faces along `outward` or, if it curls right round, away from its hollow.
    """
    lattice = Lattice.over(box, spacing_mm)
    sigma_mm = terrace_free_sigma_mm(spacing_mm)
    share = lattice.blur(cartilage, np.maximum(0.5, spacing_mm / 2))
    inside = share > 0.1
    if inside.sum() < 8:
        return None
    positions = np.meshgrid(*lattice.node_positions_mm, indexing="ij", sparse=True)

    def spread(values: Field, width_mm: float) -> Field:
        return ndimage.gaussian_filter(
            values, width_mm / lattice.step_mm, mode="constant", truncate=3
        )

    points = lattice.origin_mm + np.argwhere(inside) * lattice.step_mm
    centres, normals = _local_planes(points, share[inside], max(3.0, 1.2 * sigma_mm))
    normals = _facing_one_way(points, normals, outward)

    # The mean signed distance to the nearby planes (Kolluri's implicit moving least squares).
    def mean_of_planes(values: Floats) -> Field:
        field = np.zeros_like(share)
        field[inside] = share[inside] * values
        return spread(field, sigma_mm)

    terms = [positions[axis] * mean_of_planes(normals[:, axis]) for axis in range(3)]
    distance = np.sum(terms, axis=0) - mean_of_planes(dot(normals, centres))
    weight = mean_of_planes(np.ones(len(points)))
    near = ndimage.minimum_filter(weight, 3) > 1e-3
    return lattice.zero_surface(distance / np.maximum(weight, 1e-9), near)


def _local_planes(points_mm: Floats, weights: Field, sigma_mm: float) -> tuple[Floats, Floats]:
    """The centre and the normal of the best plane through each point's neighbourhood."""
    # Neighbours are pooled in cells, which keeps their moments and shortens the search.
    cell_mm = sigma_mm * 0.8
    middle = (points_mm.min(axis=0) + points_mm.max(axis=0)) / 2
    points = points_mm - middle
    keys = np.rint(points / cell_mm).astype(np.intp) @ [1 << 40, 1 << 20, 1]
    cell_of = np.unique(keys, return_inverse=True)[1]
    pairs = list(combinations_with_replacement(range(3), 2))
    terms = [np.ones(len(points)), *points.T, *(points[:, a] * points[:, b] for a, b in pairs)]
    moments = np.column_stack([np.bincount(cell_of, weights * term) for term in terms])
    cells = KDTree(moments[:, 1:4] / moments[:, :1])
    links = cells.sparse_distance_matrix(cells, 2.7 * sigma_mm, output_type="ndarray")
    closeness = np.exp(-0.5 * (links["v"] / sigma_mm) ** 2)
    moments = sparse.csr_array((closeness, (links["i"], links["j"]))) @ moments
    moments /= moments[:, :1]
    centres = moments[:, 1:4]
    covariance = np.empty((len(moments), 3, 3))
    for column, (a, b) in enumerate(pairs, start=4):
        covariance[:, a, b] = covariance[:, b, a] = (
            moments[:, column] - centres[:, a] * centres[:, b]
        )
    return (centres + middle)[cell_of], np.linalg.eigh(covariance)[1][cell_of, :, 0]


def _facing_one_way(points_mm: Floats, normals: Floats, outward: Floats) -> Floats:
    """Flip normals to agree with their neighbours', along a spanning tree (Hoppe et al. 1992)."""
    normals_of_cells, first, cell_of = np.unique(
        normals, axis=0, return_index=True, return_inverse=True
    )
    points, cell_of = points_mm[first], cell_of.ravel()
    start, end = KDTree(points).query_pairs(6.0, output_type="ndarray").T
    cost = 1.001 - np.abs(dot(normals_of_cells[start], normals_of_cells[end]))
    links = sparse.csr_array((cost, (start, end)), shape=(len(points), len(points)))
    tree = csgraph.minimum_spanning_tree(links)
    patch_of = csgraph.connected_components(tree, directed=False)[1]
    for root in np.unique(patch_of, return_index=True)[1]:
        order, parents = csgraph.breadth_first_order(tree, root, directed=False)
        for cell in order[1:]:
            if normals_of_cells[cell] @ normals_of_cells[parents[cell]] < 0:
                normals_of_cells[cell] *= -1
        offsets = points[order] - points[order].mean(axis=0)
        bulge = dot(offsets, normals_of_cells[order]).sum() / (np.abs(offsets).sum() + 1e-9)
        if bulge + normals_of_cells[order].mean(axis=0) @ outward < 0:
            normals_of_cells[order] *= -1
    return normals_of_cells[cell_of]
