"""Bones with their cartilage, generated or varied from a real knee, and fitted together."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.transform import Rotation

from cartcore.simulate import fields
from cartcore.simulate.fields import POINTS_MM, Field, bump, ramp, smooth_noise
from cartcore.simulate.skeleton import PATELLA_CENTRE_MM, BoneShape, generate_skeleton
from cartcore.simulate.surface import Surface

FLEXION_AXIS_MM = np.array([0.0, -22.0, 2.0])


@dataclass(frozen=True)
class Motion:
    """A turn about a pivot, and then a shift."""

    rotation: Field
    pivot_mm: Field
    shift_mm: Field

    def of(self, *layers: Field) -> Field:
        back = self.rotation.T
        offset_mm = self.pivot_mm - back @ (self.pivot_mm + self.shift_mm)
        return fields.sample(
            np.stack(layers, axis=-1), fields.transform(back, offset_mm, POINTS_MM)
        )


@dataclass(frozen=True)
class Bone:
    """A bone with its cartilage, which fills `0 < distance_mm < thickness_mm`.

    `cover_mm` is how far a place lies within the joint surface, whether that is covered or bare.
    """

    distance_mm: Field
    thickness_mm: Field
    cover_mm: Field

    @property
    def beyond_cartilage_mm(self) -> Field:
        return self.distance_mm - np.maximum(self.thickness_mm, 0)

    def moved(self, motion: Motion) -> "Bone":
        return Bone(*motion.of(self.distance_mm, self.thickness_mm, self.cover_mm))

    def cartilage_surface_mm(self) -> Field:
        """(3, n) points on the outer face of the plate, bare or not."""
        return POINTS_MM[:, (np.abs(self.beyond_cartilage_mm) < 0.3) & (self.cover_mm > 1)]


@dataclass(frozen=True)
class Joint:
    """`menisci` is the signed distance to a real knee's menisci. A generated knee has none yet."""

    femur: Bone
    tibia: Bone
    patella: Bone
    flexion: Field
    patella_centre_mm: Field
    menisci: Field | None = None

    @property
    def bones(self) -> tuple[Bone, Bone, Bone]:
        return self.femur, self.tibia, self.patella

    @property
    def cover_mm(self) -> Field:
        """That of the nearest bone."""
        femur, tibia, patella = (bone.distance_mm for bone in self.bones)
        cover = np.where(femur < tibia, self.femur.cover_mm, self.tibia.cover_mm)
        return np.where(patella < np.minimum(femur, tibia), self.patella.cover_mm, cover)

    def with_thigh(self, points_mm: Field) -> Field:
        """Where (n, 3) points of a straight knee's thigh lie in this one."""
        return (points_mm - FLEXION_AXIS_MM) @ self.flexion.T + FLEXION_AXIS_MM


def generated_joint(rng: np.random.Generator, arthritic: bool) -> Joint:
    """A knee of nobody. It needs no label maps, and bends further than theirs do."""
    skeleton = generate_skeleton(rng)
    build = rng.uniform(0.8, 1.2)
    trochlea = bump((2, -18, -33), (14, 18, 16))
    typical_mm = (
        2.1
        + rng.uniform(0.4, 1.4) * trochlea
        + rng.uniform(0, 0.6) * bump((0, -16, 20), (60, 12, 12)),
        1.8
        + rng.uniform(0.8, 2) * bump((17, 0, 4), (11, 20, 11))
        + rng.uniform(0.2, 1) * bump((-14, 0, 0), (9, 20, 12)),
        2.7 + rng.uniform(0.6, 2.2) * bump(np.add(PATELLA_CENTRE_MM, (-1, -2, 9)), (14, 12, 20)),
    )
    wear = _wear(rng) if arthritic else 1.0
    spurs_mm = _spurs_mm(rng) if arthritic else 0.0
    femur, tibia, patella = (
        _grow_cartilage(shape, typical * build * wear, spurs_mm, rng)
        for shape, typical in zip(skeleton, typical_mm, strict=True)
    )
    joint = Joint(femur, tibia, patella, np.eye(3), np.array(PATELLA_CENTRE_MM))
    flexion_deg = rng.triangular(-4, 6, 38)
    joint = _with_tibia_seated(_bent(joint, flexion_deg, rng), rng)
    return _with_patella_seated(joint, flexion_deg, rng)


def varied_joint(real: Joint, rng: np.random.Generator, arthritic: bool) -> Joint:
    """Someone like a real knee's owner: younger or older, and lying a little differently."""
    is_worn = arthritic and rng.random() < 0.6
    wear = _wear(rng) if is_worn else 1.0
    spurs_mm = _spurs_mm(rng) if is_worn else 0.0
    # The maps are of people over 45. The young have thicker plates, most of all on the patella.
    youth = rng.uniform(-0.4, 0.6)
    gains_mm = youth * np.array([1, 1.2, 1.6]) + rng.normal((0, 0, 0.4), (0.15, 0.2, 0.3))
    femur, tibia, patella = (
        _varied(bone, float(gain_mm), wear, spurs_mm, rng)
        for bone, gain_mm in zip(real.bones, gains_mm, strict=True)
    )
    joint = replace(real, femur=femur, tibia=tibia, patella=patella)
    flexion_deg = rng.uniform(3, 22) if rng.random() < 0.25 else 0.0
    if flexion_deg:
        joint = _bent(joint, flexion_deg, rng)
    if flexion_deg or is_worn or rng.random() < 0.5:
        joint = _with_tibia_seated(joint, rng)
    if flexion_deg or rng.random() < 0.65:
        joint = _with_patella_seated(joint, flexion_deg, rng, scatter=0.5)
    return joint


def _varied(
    bone: Bone,
    gain_mm: float,
    wear: Field | float,
    spurs_mm: Field | float,
    rng: np.random.Generator,
) -> Bone:
    """The plate gains at the bone's cost, so that its surface still fits the menisci."""
    inward_mm = gain_mm + 0.18 * smooth_noise(rng, 36)
    # Label maps leave a gap between plates that touch.
    outward_mm = rng.uniform(0, 0.3) + 0.1 * smooth_noise(rng, 20)
    thickness = bone.thickness_mm + (inward_mm + outward_mm) * ramp(bone.thickness_mm, 0, 1.8)
    distance = _roughened(bone.distance_mm + inward_mm, bone.cover_mm, spurs_mm, rng)
    return Bone(distance, np.minimum(thickness, np.abs(thickness) * wear), bone.cover_mm)


def _roughened(
    distance_mm: Field, cover_mm: Field, spurs_mm: Field | float, rng: np.random.Generator
) -> Field:
    """Bumps on the bone outside the joint surface, and spurs along that surface's rim."""
    bumps_mm = 0.45 * smooth_noise(rng, 16) + rng.uniform(0, 0.25) * smooth_noise(rng, 6)
    rim = np.exp(-(((cover_mm + 1.5) / 2.5) ** 2))
    return distance_mm + bumps_mm * ramp(cover_mm, 1, -5) - spurs_mm * rim


def _spurs_mm(rng: np.random.Generator) -> Field:
    return rng.uniform(1, 3.5) * ramp(smooth_noise(rng, 30), -0.3, 1.2)


def _rotation(flexion_deg: float, twist_deg: float, tilt_deg: float) -> Field:
    """A turn about the lateral, the long and the front-to-back axis."""
    return Rotation.from_euler("xyz", [-flexion_deg, twist_deg, tilt_deg], degrees=True).as_matrix()


def _wear(rng: np.random.Generator) -> Field:
    """The share of thickness that arthritis leaves: least in one or two compartments."""
    compartments = np.array([(-21, -1, -2), (-21, -1, -2), (21, -1, 5), (9, -30, -40)])
    wear = np.full(fields.SHAPE, rng.uniform(0.8, 1), dtype=np.float32)
    for centre in rng.choice(compartments, rng.integers(1, 3), replace=False):
        loss = rng.uniform(0.45, 1.35) * bump(centre + rng.normal(0, 3, 3), rng.uniform(10, 19, 3))
        wear *= np.maximum(1 - loss * (1 + 0.2 * smooth_noise(rng, 12)), -0.2)
    return wear


def _grow_cartilage(
    shape: BoneShape, typical_mm: Field, spurs_mm: Field | float, rng: np.random.Generator
) -> Bone:
    surface = Surface(shape.level)
    cover = surface.carry(shape.cover_mm + 0.7 * smooth_noise(rng, 22))
    variation = 1 + 0.11 * smooth_noise(rng, 28) + 0.03 * smooth_noise(rng, 16)
    varied_mm = surface.carry(typical_mm * variation)
    distance = _roughened(surface.distance_mm + 0.6 * smooth_noise(rng, 45), cover, spurs_mm, rng)
    taper = 1 - np.exp(np.minimum(-cover / rng.uniform(1.2, 2.5), 0.7))
    return Bone(distance, np.minimum(varied_mm * taper, np.abs(varied_mm) * taper), cover)


def _bent(joint: Joint, flexion_deg: float, rng: np.random.Generator) -> Joint:
    turn = _rotation(flexion_deg, rng.normal(0, 3), 0)
    shift_mm = np.array([rng.normal(0, 1), 0, rng.normal(0, 1.5)])
    femur = joint.femur.moved(Motion(turn, FLEXION_AXIS_MM, shift_mm))
    return replace(joint, femur=femur, flexion=turn @ joint.flexion)


def _travel_to_contact_mm(
    surface_mm: Field, direction: Field, femur: Bone, press_mm: float
) -> float:
    """How far to move a surface along `direction` until it presses into the femur's cartilage."""
    if not surface_mm.size:
        return 0.0
    travels = np.arange(-14, 22, 0.1)
    moved = surface_mm[:, None] + direction[:, None, None] * travels[None, :, None]
    gaps = np.percentile(fields.sample(femur.beyond_cartilage_mm[..., None], moved)[0], 2, axis=1)
    return float(travels[np.argmax(gaps < max(-press_mm, gaps.min() + 1e-3))])


def _with_tibia_seated(joint: Joint, rng: np.random.Generator) -> Joint:
    surface = joint.tibia.cartilage_surface_mm()
    up = np.array([0.0, -1.0, 0.0])
    medial, lateral = (
        _travel_to_contact_mm(
            surface[:, np.abs(surface[0] - z_mm) < 9], up, joint.femur, rng.uniform(-0.2, 0.9)
        )
        for z_mm in (-21, 21)
    )
    tilt = _rotation(0, 0, np.rad2deg((medial - lateral) / 40))
    motion = Motion(tilt, np.zeros(3), up * (medial + lateral) / 2)
    menisci = None if joint.menisci is None else motion.of(joint.menisci)[0]
    return replace(joint, tibia=joint.tibia.moved(motion), menisci=menisci)


def _with_patella_seated(
    joint: Joint, flexion_deg: float, rng: np.random.Generator, scatter: float = 1.0
) -> Joint:
    centre = joint.patella_centre_mm
    tip_deg, twist_deg, tilt_deg = scatter * rng.normal(0, (5, 5, 4))
    rotation = _rotation(0.6 * flexion_deg + tip_deg, twist_deg, tilt_deg)
    shift = scatter * np.array([rng.normal(2.5, 3.5), rng.uniform(-12, 10), 0])
    surface = fields.transform(
        rotation, centre + shift - rotation @ centre, joint.patella.cartilage_surface_mm()
    )
    back = np.array([0.0, 0.0, 1.0])
    shift += back * _travel_to_contact_mm(surface, back, joint.femur, rng.uniform(-0.6, 1.1))
    patella = joint.patella.moved(Motion(rotation, centre, shift))
    return replace(joint, patella=patella, patella_centre_mm=centre + shift)
