"""A real knee's label maps, drawn in several planes, fused into one joint in the model's frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from cartcore.segmentation import Cartilage, Labels
from cartcore.simulate import fields
from cartcore.simulate.fields import POINTS_MM, STEP_MM, Field, ramp
from cartcore.simulate.joint import FLEXION_AXIS_MM, Bone, Joint
from cartcore.simulate.surface import Surface
from cartcore.tissues import Label

# Where the generated skeleton has these, so that the same soft tissue fits both kinds of knee.
_PLATEAU_CENTRE_MM = np.array([0.0, 1.0, 2.0])
_PLATEAU_DIRECTION = (1.0, 0.0, 0.1)
_TIBIAL_SHAFT_MM = (0.0, 42.0, -10.0)
_FEMORAL_SHAFT_MM = np.array([0.0, -64.0, -17.0])
_FEMORAL_PLATE_WIDTH_MM = 68.0

_RAY_STEP_MM = 0.4
_RAY_MM = np.arange(-2.4, 7, _RAY_STEP_MM, dtype=np.float32)
_THINNEST_MM = 0.6
_CLOSED_GAP_MM = 3.0


@dataclass(frozen=True)
class LabelMap:
    """Labels as (slice, row, column), with the affine to mm lateral, inferior and posterior."""

    labels: Labels
    affine: Field

    def points_mm(self, label: int, stride: int) -> Field:
        indices = np.argwhere(self.labels[:, ::stride, ::stride] == label) * [1, stride, stride]
        return indices @ self.affine[:3, :3].T + self.affine[:3, 3]


class _View:
    """One map as the share of each label in each place of the model."""

    def __init__(self, label_map: LabelMap, from_model: Field) -> None:
        labels = label_map.labels
        (box,) = ndimage.find_objects((labels > 0).view(np.uint8))
        # A map's first and last rows are poorly drawn, so the shafts run on from inside them.
        start = np.maximum([span.start for span in box] - np.array([2, 8, 8]), [0, 12, 0])
        stop = np.minimum([span.stop for span in box] + np.array([2, 8, 8]), labels.shape)
        stop[1] = min(stop[1], labels.shape[1] - 12)
        stop[1:] -= (stop[1:] - start[1:]) % 2
        labels = labels[tuple(map(slice, start, stop))]
        shares = np.empty(
            (len(labels), labels.shape[1] // 2, labels.shape[2] // 2, max(Label)), "f4"
        )
        for label in range(1, len(Label)):
            own = (labels == label).view(np.uint8)
            own = own[:, ::2] + own[:, 1::2]
            shares[..., label - 1] = own[..., ::2] + own[..., 1::2]
        self._shares = shares / 4
        halved = np.diag([1.0, 2, 2, 1])
        halved[:3, 3] = start + np.array([0, 0.5, 0.5])
        self._to_index = np.linalg.inv(label_map.affine @ halved) @ from_model
        across = self._to_index[0, :3]
        self.slice_normal = across / np.linalg.norm(across)
        self._weight = float(np.linalg.norm(across))  # thin slices count for more
        self._extent = np.array(label_map.labels.shape) / [1, 2, 2], start / [1, 2, 2]

    def at(self, points_mm: Field) -> tuple[Field, Field]:
        """The (label − 1, ...) shares at (3, ...) points, and the weight that they deserve."""
        indices = fields.transform(self._to_index[:3, :3], self._to_index[:3, 3], points_mm)
        weight = np.full(indices.shape[1:], self._weight, dtype=np.float32)
        for index, size, start in zip(indices, *self._extent, strict=True):
            from_face = float(size - 1) / 2 - np.abs(index + float(start - (size - 1) / 2))
            weight *= ramp(from_face, 0, 4) + 0.01
        return fields.look_up(self._shares, indices), weight


def fuse(maps: Sequence[LabelMap]) -> Joint:
    """The joint that the maps agree on. The first of them sets the frame."""
    from_model, flexion = frame_of(maps[0])
    views = [_View(label_map, from_model) for label_map in maps]
    shares, weights = zip(*(view.at(POINTS_MM) for view in views), strict=True)
    total = sum(weights)

    def surface_of(label: int, blur_cells: float) -> Surface:
        mean = sum(own[label - 1] * weight for own, weight in zip(shares, weights, strict=True))
        return Surface(0.5 - ndimage.gaussian_filter(mean / total, blur_cells, truncate=3))

    surfaces = {cartilage: surface_of(cartilage.bone_label, 0.8) for cartilage in Cartilage}
    femur, tibia, patella = (_covered(surfaces[each], each, views) for each in Cartilage)
    patella_centre_mm = surfaces[Cartilage.PATELLAR].feet_mm.mean(axis=1)
    menisci = surface_of(Label.MENISCI, 0.5).distance_mm
    return Joint(femur, tibia, patella, flexion, patella_centre_mm, menisci)


def frame_of(label_map: LabelMap) -> tuple[Field, Field]:
    """The affine from the model to the map's millimetres, and the turn of the thigh."""
    plateau = label_map.points_mm(Cartilage.TIBIAL.label, 2)
    centre = plateau.mean(axis=0)
    across = np.linalg.eigh(np.cov(plateau.T))[1][:, -1]
    tibia = label_map.points_mm(Cartilage.TIBIAL.bone_label, 4) - centre
    level_mm = min(_TIBIAL_SHAFT_MM[1], tibia[:, 1].max() - 8)
    shaft = tibia[np.abs(tibia[:, 1] - level_mm) < 4].mean(axis=0)
    rotation = Rotation.align_vectors(
        [across * np.sign(across[0]), shaft], [_PLATEAU_DIRECTION, _TIBIAL_SHAFT_MM], [np.inf, 1]
    )[0].as_matrix()
    lateral_mm = label_map.points_mm(Cartilage.FEMORAL.label, 2) @ rotation[:, 0]
    matrix = rotation * np.ptp(np.percentile(lateral_mm, [0.2, 99.8])) / _FEMORAL_PLATE_WIDTH_MM
    from_model = np.eye(4)
    from_model[:3] = np.column_stack([matrix, centre - matrix @ _PLATEAU_CENTRE_MM])

    femur = label_map.points_mm(Cartilage.FEMORAL.bone_label, 4)
    femur = np.linalg.solve(matrix, (femur - from_model[:3, 3]).T).T
    level_mm = max(_FEMORAL_SHAFT_MM[1], femur[:, 1].min() + 8)
    thigh = femur[np.abs(femur[:, 1] - level_mm) < 4].mean(axis=0)
    flexion = Rotation.align_vectors(thigh - FLEXION_AXIS_MM, _FEMORAL_SHAFT_MM - FLEXION_AXIS_MM)
    return from_model, flexion[0].as_matrix()


def _covered(surface: Surface, cartilage: Cartilage, views: Sequence[_View]) -> Bone:
    """A bone with its cartilage. Each map measures that alone, so that none need lie on another."""
    rays_mm = surface.feet_mm[..., None] + surface.normals[..., None] * _RAY_MM
    measured_mm, weights = np.empty((2, len(views), rays_mm.shape[1]))
    for number, view in enumerate(views):
        shares, weight = view.at(rays_mm)
        measured_mm[number] = shares[cartilage.label - 1].sum(axis=1) * _RAY_STEP_MM
        # Cartilage that lies along a map's slices is poorly drawn in it.
        crossing = 1.01 - (view.slice_normal @ surface.normals) ** 2
        weights[number] = weight.mean(axis=1) * crossing**2
    holds = measured_mm > _THINNEST_MM
    feet_mm = surface.feet_mm.T
    neighbours = KDTree(feet_mm).query(feet_mm, 7)[1]
    is_covered = np.average(holds, 0, weights)[neighbours].mean(axis=1) > 0.5
    thickness_mm = np.average(measured_mm, 0, weights * (holds + 1e-3))

    plate_mm = _within_mm(feet_mm, is_covered)
    # Averaging has worn down the rim, which people draw blunt.
    thickness_mm = np.where(plate_mm < 1.5, thickness_mm[neighbours].max(axis=1), thickness_mm)
    thickness_mm = np.minimum(thickness_mm, 0.9 + plate_mm).clip(min=-2)
    closed = _within_mm(feet_mm, plate_mm > -_CLOSED_GAP_MM) > _CLOSED_GAP_MM
    cover_mm = _within_mm(feet_mm, _without_holes(is_covered | closed, neighbours)) + 0.4
    return Bone(surface.distance_mm, surface.spread(thickness_mm), surface.spread(cover_mm))


def _within_mm(points_mm: Field, is_inside: Field) -> Field:
    """How far each point lies inside the patch; negative outside it, and at most 12 mm."""
    depth_mm = np.empty(len(points_mm))
    for own, sign in ((is_inside, 1), (~is_inside, -1)):
        reach_mm = KDTree(points_mm[~own]).query(points_mm[own], distance_upper_bound=12)[0]
        depth_mm[own] = sign * (reach_mm.clip(max=12) - STEP_MM / 2)
    return depth_mm


def _without_holes(is_inside: Field, neighbours: Field) -> Field:
    """Bare bone that cartilage surrounds is joint surface too."""
    rows, columns = np.nonzero(~is_inside[:, None] & ~is_inside[neighbours])
    links = sparse.coo_array(
        (np.ones(len(rows)), (rows, neighbours[rows, columns])), shape=(len(is_inside),) * 2
    )
    pieces = sparse.csgraph.connected_components(links, directed=False)[1]
    beside_plate = np.bincount(pieces, is_inside[neighbours].any(axis=1)) > 0
    sizes = np.bincount(pieces)
    return (beside_plate & (sizes < 0.2 * sizes.max()))[pieces]
