"""A triangle mesh, and the few things that morphometry does on one."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from nibabel.affines import apply_affine
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial import KDTree

from cartcore.segmentation import Mask
from cartcore.series import Grid

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]


def unit(vectors: Floats) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)


def dot(first: Floats, second: Floats) -> Floats:
    return np.einsum("...i,...i->...", first, second)


def grid_mm_to_patient(grid: Grid) -> Floats:
    """The 4 × 4 affine from a `Mesh`'s coordinates to LPS."""
    return grid.affine_lps / np.array([*grid.spacing_mm, 1.0])


@dataclass(frozen=True, eq=False)
class Mesh:
    """Vertices are voxel indices times the spacing: millimetres along slices, rows and columns.

    Triangles wind so that their normals point out of the bone, or of whatever solid they bound.
    """

    vertices_mm: Floats
    triangles: Indices

    def __len__(self) -> int:
        return len(self.vertices_mm)

    @cached_property
    def _area_vectors(self) -> Floats:
        first, second, third = self.vertices_mm[self.triangles.T]
        return np.cross(second - first, third - first) / 2

    def _shared_among_corners(self, by_triangle: Floats) -> Floats:
        return self.gather(self.triangles.ravel(), np.repeat(by_triangle / 3, 3))

    @cached_property
    def areas_mm2(self) -> Floats:
        """The area that each vertex stands for."""
        return self._shared_among_corners(np.linalg.norm(self._area_vectors, axis=1))

    @cached_property
    def normals(self) -> Floats:
        return unit(np.column_stack([self._shared_among_corners(v) for v in self._area_vectors.T]))

    @cached_property
    def tree(self) -> KDTree:
        return KDTree(self.vertices_mm, balanced_tree=False)

    @cached_property
    def edges(self) -> Indices:
        """Three directed edges for each triangle."""
        return self.triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)

    @cached_property
    def border_edges(self) -> Indices:
        """The directed edges that have a triangle on one side only."""
        start, end = self.edges.T
        return self.edges[~np.isin(end * len(self) + start, start * len(self) + end)]

    @cached_property
    def _edge_lengths_mm(self) -> sparse.csr_array:
        start, end = self.edges.T
        lengths = np.linalg.norm(self.vertices_mm[start] - self.vertices_mm[end], axis=1) + 1e-9
        directed = sparse.csr_array((lengths, (start, end)), shape=(len(self), len(self)))
        return directed.maximum(directed.T)

    @cached_property
    def _diffusion(self) -> tuple[sparse.csr_array, float]:
        """One step of blurring that keeps sums, and the variance that it adds in each direction."""
        lengths = self._edge_lengths_mm
        degrees = np.diff(lengths.indptr)
        rows = np.repeat(np.arange(len(self)), degrees)
        shares = 1 / (1 + np.maximum(degrees[rows], degrees[lengths.indices]))
        given = sparse.csr_array((shares, lengths.indices, lengths.indptr), shape=lengths.shape)
        step = given + sparse.diags_array(1 - given.sum(axis=1))
        return step.tocsr(), float(shares @ lengths.data**2 / len(self) / 2)

    def gather(self, vertices: Indices, amounts: Floats) -> Floats:
        """Add up each amount at its vertex."""
        return np.bincount(vertices, amounts, len(self)).astype(np.float64)

    def blur(self, values: Floats, sigma_mm: float) -> Floats:
        """Spread values along the surface, much as a Gaussian would."""
        step, variance_mm2 = self._diffusion
        for _ in range(max(1, round(sigma_mm**2 / variance_mm2))):
            values = step @ values
        return values

    def distance_mm(self, source: Mask, limit_mm: float) -> Floats:
        """The distance along edges to the nearest `source` vertex; infinite past the limit."""
        if not source.any():
            return np.full(len(self), np.inf)
        return csgraph.dijkstra(
            self._edge_lengths_mm, indices=np.flatnonzero(source), limit=limit_mm, min_only=True
        )

    def patches(self, chosen: Mask) -> tuple[Indices, Floats]:
        """Number the connected patches of `chosen` from 1, the rest 0, and give their areas."""
        numbers = np.zeros(len(self), dtype=np.intp)
        links = self._edge_lengths_mm[chosen][:, chosen]
        numbers[chosen] = 1 + csgraph.connected_components(links, directed=False)[1]
        return numbers, np.bincount(numbers, self.areas_mm2 * chosen).astype(np.float64)

    def clipped(self, level: Floats) -> tuple["Mesh", Indices]:
        """The part where `level` is positive, and for each of its vertices the nearest kept one."""
        inside = level[self.triangles] > 0
        count = inside.sum(axis=1)
        # Turn each cut triangle so that the corner that is alone on its side comes first.
        alone = np.argmax(inside == (count == 1)[:, None], axis=1)
        turned = np.take_along_axis(self.triangles, (alone[:, None] + np.arange(3)) % 3, axis=1)
        a, b, c = self.triangles[count == 3].T
        d, e, f = turned[count == 1].T
        g, h, i = turned[count == 2].T
        # A new vertex is named by its edge's inner and outer ends; an old one by itself twice.
        inner = np.concatenate([[a, b, c], [d, d, d], [h, h, i], [h, i, i]], axis=1).T
        outer = np.concatenate([[a, b, c], [d, e, f], [g, h, i], [g, i, g]], axis=1).T
        names, triangles = np.unique(inner * len(self) + outer, return_inverse=True)
        start, end = np.divmod(names, len(self))
        along = level[start] / np.where(start == end, np.inf, level[start] - level[end])
        steps_mm = along[:, None] * (self.vertices_mm[end] - self.vertices_mm[start])
        return Mesh(self.vertices_mm[start] + steps_mm, triangles.reshape(-1, 3)), start

    def sample(self, points_mm: Floats, reach_mm: float = 5.0) -> sparse.csr_array:
        """The matrix that interpolates vertex values at points; it gives 0 beyond `reach_mm`."""
        distances_mm, nearest = self.tree.query(points_mm, k=4)
        # Weights depend on the offset along the surface alone, so a point may float above it.
        weights = np.exp((distances_mm[:, :1] ** 2 - distances_mm**2) / 0.5)
        weights *= (distances_mm[:, :1] < reach_mm) / weights.sum(axis=1, keepdims=True)
        rows = np.repeat(np.arange(len(points_mm)), 4)
        shape = len(points_mm), len(self)
        return sparse.csr_array((weights.ravel(), (rows, nearest.ravel())), shape=shape)

    def transformed(self, affine: Floats) -> "Mesh":
        mirrors = np.linalg.det(affine[:3, :3]) < 0
        triangles = self.triangles[:, ::-1] if mirrors else self.triangles
        return Mesh(apply_affine(affine, self.vertices_mm), triangles)
