"""A knee as continuous fields, and its true labels at any point."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cartcore.segmentation import Cartilage
from cartcore.simulate import fields
from cartcore.simulate.fields import FAR_MM, Field, ramp, smooth_noise
from cartcore.simulate.joint import Joint
from cartcore.simulate.soft_tissue import Surroundings, surround
from cartcore.tissues import BONES, CARTILAGES, Label

ARTICULAR_DEPTH_MM = 2.0
FIBULAR_GAP_MM = 2.0
_COVER, _ALONG_FIELD, _HOLE, _SURROUNDINGS = 6, 7, 8, 9


@dataclass(frozen=True)
class Defect:
    """A round loss of cartilage with a soft rim, placed in the model's coordinates."""

    cartilage: Cartilage
    centre_mm: tuple[float, float, float]
    radius_mm: float
    depth_mm: float


class Place(NamedTuple):
    """The phantom at some points. Bone and cartilage are those of the nearest plate.

    Signed distances are negative inside. `plate_mm` is to the plate's outer face, and
    `contact_mm` to where it presses on another; both take no notice of holes. `along_field` is
    the cosine between the bone's normal and the scanner's main field.
    """

    which: Field
    bone_mm: Field
    plate_mm: Field
    contact_mm: Field
    hole_mm: Field
    cover_mm: Field
    along_field: Field
    meniscus_mm: Field
    around: Surroundings


@dataclass(frozen=True)
class Phantom:
    """Channels: three bones' distances, their cartilages' thicknesses, and those named above."""

    channels: Field

    @classmethod
    def build(
        cls, joint: Joint, rng: np.random.Generator, arthritic: bool, holes: int
    ) -> "Phantom":
        """Surround a joint with soft tissue, and punch so many `holes` in its cartilage."""
        distances = [bone.distance_mm for bone in joint.bones]
        thicknesses = [bone.thickness_mm for bone in joint.bones]
        slopes = np.abs(np.gradient(distances, fields.STEP_MM, axis=2))
        along_field = np.choose(np.argmin(distances, axis=0), slopes)
        no_holes = np.full(fields.SHAPE, FAR_MM, dtype=np.float32)
        surroundings = surround(joint, rng, arthritic)
        layers = [*distances, *thicknesses, joint.cover_mm, along_field, no_holes, *surroundings]
        phantom = cls(np.stack(layers, axis=-1, dtype=np.float32))
        surfaces_mm = [bone.cartilage_surface_mm() for bone in joint.bones]

        def spot() -> tuple[int, tuple[float, float, float]]:
            odds = [np.sqrt(surface.size) for surface in surfaces_mm]
            which = rng.choice(3, p=odds / np.sum(odds))
            z, y, x = rng.choice(surfaces_mm[which], axis=1)
            return which, (z, y, x)

        for _ in range(rng.integers(4) if arthritic else 0):
            which, centre_mm = spot()
            size_mm = rng.uniform(2, 7), rng.uniform(0.8, 3)
            phantom.cut(Defect(list(Cartilage)[which], centre_mm, *size_mm))
        for _ in range(holes):
            phantom._punch(*spot(), rng.uniform(3, 9), rng)
        return phantom

    def cut(self, defect: Defect) -> None:
        """Thin the cartilage in place. Fluid takes the room."""
        reach_mm = fields.distance_from(defect.centre_mm)
        which = list(Cartilage).index(defect.cartilage)
        distance, thickness = self.channels[..., which], self.channels[..., 3 + which]
        loss_mm = defect.depth_mm * ramp(reach_mm - np.float32(defect.radius_mm), 1.5, -1)
        fluid = self.channels[..., _SURROUNDINGS + Surroundings._fields.index("fluid")]
        np.minimum(fluid, distance - thickness, out=fluid, where=loss_mm > 0)
        thickness -= loss_mm

    def _punch(
        self, which: int, centre_mm: tuple[float, ...], radius_mm: float, rng: np.random.Generator
    ) -> None:
        """A hole down to the bone, with steep walls. It leaves the facing plate whole."""
        ragged_mm = rng.uniform(0, 0.15) * radius_mm * smooth_noise(rng, 10)
        wall_mm = fields.distance_from(centre_mm) - radius_mm + ragged_mm
        distances, thicknesses = self.channels[..., :3], self.channels[..., 3:6].clip(min=0.3)
        own, own_mm = distances[..., which], thicknesses[..., which]
        for other in {0, 1, 2} - {which}:
            past_mm = _past_contact_mm(own, own_mm, distances[..., other], thicknesses[..., other])
            wall_mm = np.maximum(wall_mm, past_mm)
        np.minimum(self.channels[..., _HOLE], wall_mm, out=self.channels[..., _HOLE])

    def at(self, points_mm: Field) -> Place:
        """Look up (3, ...) points."""
        values = fields.sample(self.channels, points_mm)
        distances, thicknesses = values[:3], np.maximum(values[3:6], 0)
        # Of the two other plates, only the nearer can touch the femur's.
        is_patella = distances[2] - thicknesses[2] < distances[1] - thicknesses[1]
        facing = np.where(is_patella, distances[2], distances[1])
        facing_mm = np.where(is_patella, thicknesses[2], thicknesses[1])
        femur, femur_mm = distances[0], thicknesses[0]
        past_mm = _past_contact_mm(femur, femur_mm, facing, facing_mm)
        overlap = (femur < femur_mm) & (facing < facing_mm)
        is_facing = np.where(overlap, past_mm > 0, facing - facing_mm < femur - femur_mm)
        plate_mm = np.minimum(femur - femur_mm, facing - facing_mm)
        gap_mm = femur - femur_mm + facing - facing_mm
        around = Surroundings(*values[_SURROUNDINGS:])
        return Place(
            which=is_facing * (1 + is_patella.view(np.uint8)),
            bone_mm=np.where(is_facing, facing, femur),
            plate_mm=plate_mm,
            contact_mm=np.abs(past_mm) + np.maximum(gap_mm, 0),
            hole_mm=values[_HOLE],
            cover_mm=values[_COVER],
            along_field=values[_ALONG_FIELD],
            meniscus_mm=np.maximum(around.meniscus, around.meniscal_film - plate_mm),
            around=around,
        )

    def truth_at(self, points_mm: Field) -> tuple[Field, Field, Field]:
        """Labels, the bone under the joint surface, and the fibula, at (3, ...) points."""
        place = self.at(points_mm)
        is_bone = place.bone_mm < 0
        is_cartilage = ~is_bone & (place.plate_mm < 0) & (place.hole_mm > 0)
        is_fibula = (place.around.fibula < 0) & (place.bone_mm > FIBULAR_GAP_MM)
        labels = np.select(
            [is_bone, is_cartilage, (place.plate_mm >= 0) & (place.meniscus_mm < 0) & ~is_fibula],
            [np.take(BONES, place.which), np.take(CARTILAGES, place.which), Label.MENISCI.value],
        )
        articular = is_bone & (place.bone_mm > -ARTICULAR_DEPTH_MM) & (place.cover_mm > 0)
        return labels.astype(np.uint8), articular, is_fibula & ~is_cartilage


def _past_contact_mm(own: Field, own_mm: Field, other: Field, other_mm: Field) -> Field:
    """Plates that would overlap flatten against each other, each in proportion to its thickness."""
    return (own * other_mm - other * own_mm) / (own_mm + other_mm + 1e-3)
