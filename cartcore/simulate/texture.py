"""The fine structure of the tissues, which differs between people and sequences."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from cartcore.simulate import fields
from cartcore.simulate.fields import Field, ramp

_DEEP_ZONES = np.array([0.75, 1.3, 1.1], dtype=np.float32)
"""The radial zone is deepest on the tibia, and shallowest on the femur."""


@cache
def _noise_table() -> Field:
    """Four periodic noises of unit variance, with features about two cells wide."""
    noise = np.random.default_rng(0).standard_normal((64, 64, 64, 4))
    noise = ndimage.gaussian_filter(noise, (1.1, 1.1, 1.1, 0), mode="wrap")
    return np.pad(noise / noise.std(), [(0, 1)] * 3 + [(0, 0)], mode="wrap").astype(np.float32)


@dataclass(frozen=True)
class Grain:
    """Four noises of each kind at some points: features of 16, 5 and 1 mm, and fibres."""

    broad: Field
    coarse: Field
    fine: Field
    fibre: Field


@dataclass(frozen=True)
class Texture:
    """Strengths are shares from 0 to 1 or, for sparse things, thresholds on a `Grain`."""

    offset: Field
    grain_mm: float
    fibre_cells_per_mm: Field
    wrap_mm: float
    # Bone
    trabeculae: float
    sclerosis: float
    red_marrow: float
    marrow_vessels: float
    growth_plate: float
    cortex_mm: float
    subchondral_mm: Field
    # Cartilage
    deep_share: Field
    deep_softness: float
    magic_angle: float
    superficial_mm: float
    dimming: float
    mottle: float
    contact_line: float
    contact_is_fluid: bool
    hole_is_fluid: bool
    # Soft tissue
    meniscal_signal: float
    tears: float
    capsule_mm: float
    septa: float
    clutter: float
    marbling: float
    debris: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Texture":
        lean = rng.normal(0, 0.3)
        return cls(
            offset=rng.uniform(0, 64, 3),
            grain_mm=rng.uniform(0.25, 0.55),
            fibre_cells_per_mm=np.array([[0.45, 0, 0], [0, 0.2, 0], [0, -1.2 * lean, 1.2]])
            * rng.uniform(0.6, 1.4),
            wrap_mm=rng.uniform(4, 12),
            trabeculae=rng.uniform(0.02, 0.14),
            sclerosis=rng.uniform(0, 0.6),
            red_marrow=rng.uniform(0, 0.16),
            marrow_vessels=rng.uniform(2, 3.8),
            growth_plate=rng.uniform(-0.5, 0.6),
            cortex_mm=rng.uniform(0.4, 1.2),
            subchondral_mm=(0.25 + 1.3 * rng.random() ** 2 * rng.uniform(0.6, 1.4, 3)).astype("f4"),
            deep_share=rng.uniform(0.15, 0.55) * _DEEP_ZONES,
            deep_softness=rng.uniform(0.15, 0.5),
            magic_angle=rng.uniform(0, 0.85),
            superficial_mm=rng.uniform(0.2, 1.0),
            dimming=0.65 * rng.random() ** 1.5,
            mottle=rng.uniform(0.04, 0.22),
            contact_line=rng.uniform(-0.3, 0.8),
            contact_is_fluid=bool(rng.random() < 0.55),
            hole_is_fluid=bool(rng.random() < 0.25),
            meniscal_signal=rng.uniform(0, 1) ** 2,
            tears=rng.uniform(0.3, 4),
            capsule_mm=rng.uniform(-0.2, 1.8),
            septa=rng.uniform(0.2, 1),
            clutter=rng.uniform(0, 2.2),
            marbling=rng.uniform(1, 2.8),
            debris=rng.uniform(1.2, 4),
        )

    def grain_at(self, points_mm: Field, to_bone_mm: Field) -> Grain:
        def noise(cells_per_mm: Field, at_mm: Field) -> Field:
            cells = fields.transform(cells_per_mm, self.offset, at_mm)
            return fields.look_up(_noise_table(), cells, periodic=True)

        broad, coarse, fine = (noise(np.eye(3) / mm, points_mm) for mm in (7, 2.3, self.grain_mm))
        # Fibres wander, and near a bone they run along its surface.
        bent_mm = points_mm + 0.9 * broad[:3] + 0.25 * coarse[:3]
        nearness = ramp(to_bone_mm, 22, 0)
        bent_mm[2] += self.wrap_mm * nearness * nearness * np.tanh(-(points_mm[2] + 5) / 6)
        return Grain(broad, coarse, fine, noise(self.fibre_cells_per_mm, bent_mm))
