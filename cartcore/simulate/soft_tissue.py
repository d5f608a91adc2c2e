"""What surrounds the joint: menisci, ligaments, muscles, vessels, fluid and skin."""

from typing import NamedTuple

import numpy as np
from scipy import ndimage

from cartcore.simulate import fields
from cartcore.simulate.fields import FAR_MM, Field, X, Y, Z, bump, ramp, smooth_max, smooth_noise
from cartcore.simulate.joint import Joint

Path = list[tuple[float, float, float, float]]
"""Rows of (z, y, x, radius) in a straight knee."""

_MUSCLES: dict[str, Path] = {
    "vastus medialis": [(-24, -110, -22, 24), (-33, -70, -22, 21), (-34, -46, -24, 11)],
    "vastus lateralis": [(24, -115, -22, 22), (29, -82, -22, 15), (28, -60, -28, 6)],
    "semimembranosus": [(-12, -115, 30, 24), (-17, -70, 32, 19), (-27, -28, 36, 5)],
    "biceps femoris": [(24, -115, 22, 20), (31, -60, 22, 16), (41, -12, 24, 5)],
    "sartorius": [(-42, -115, 10, 10), (-46, -40, 24, 10), (-45, 5, 20, 5)],
    "medial gastrocnemius": [
        (-13, -46, 9, 5),
        (-12, -28, 31, 11),
        (-15, 15, 42, 18),
        (-18, 95, 42, 27),
    ],
    "lateral gastrocnemius": [
        (21, -45, 10, 5),
        (21, -27, 30, 10),
        (20, 15, 42, 15),
        (19, 95, 46, 20),
    ],
    "popliteus": [(25, 12, 27, 4), (8, 28, 25, 10), (-6, 65, 15, 9)],
    "soleus": [(24, 36, 33, 6), (10, 65, 28, 14), (3, 100, 25, 20)],
    "tibialis anterior": [(29, 28, -4, 8), (27, 55, -3, 15), (25, 100, -2, 17)],
}
_LIGAMENTS: dict[str, tuple[Path, float]] = {
    "posterior cruciate": (
        [(-6, -14, -5, 3.5), (-3, -15, 11, 3.3), (0, 0, 20, 3.2), (1, 11, 22, 3)],
        1.4,
    ),
    "medial collateral": (
        [(-42, -28, 0, 3), (-40, 0, -1, 4), (-36, 20, -2, 4), (-20, 55, -6, 3)],
        0.4,
    ),
    "lateral collateral": ([(42, -24, 4, 2), (42, 0, 12, 2), (38, 24, 21, 2.5)], 1),
    "iliotibial tract": ([(46, -100, -10, 7), (43, -25, -14, 6), (33, 10, -17, 4)], 0.3),
    "popliteus tendon": ([(38, -15, 4, 2), (34, -3, 21, 2.2), (24, 13, 29, 2.5)], 1.2),
    "semimembranosus tendon": ([(-25, -45, 34, 3), (-30, -12, 31, 3.5), (-29, 14, 22, 3)], 1.3),
    "semitendinosus tendon": ([(-22, -90, 54, 2), (-34, -15, 42, 2), (-36, 35, 14, 2)], 1),
    "transverse ligament": ([(-14, -1, -22, 1.3), (0, -2, -24, 1.3), (14, -1, -19, 1.3)], 1),
}
_ANTERIOR_CRUCIATE: Path = [(7, -24, 9, 3.5), (2, -12, 0, 4), (-1, 1, -10, 5)]
_POPLITEAL_VESSELS: Path = [(-6, -100, 8, 3), (2, -35, 22, 3), (6, 5, 34, 3), (8, 90, 24, 2.5)]
_LEG: Path = [(0, -125, 0, 54), (0, -55, 0, 46), (0, 0, 4, 42), (0, 40, 18, 42), (0, 110, 24, 46)]
_FIBULA: Path = [(32, 22, 21, 6), (33, 31, 20, 12), (33, 48, 21, 6.5), (33, 95, 22, 6)]


class Surroundings(NamedTuple):
    """Signed distances in millimetres, but for two.

    `meniscal_film` is the depth of fluid between meniscus and cartilage, and `oedema` a share of
    the marrow.
    """

    fibula: Field
    meniscus: Field
    meniscal_film: Field
    ligament: Field
    muscle: Field
    fluid: Field
    synovium: Field
    vessel: Field
    skin: Field
    oedema: Field


def surround(joint: Joint, rng: np.random.Generator, arthritic: bool) -> Surroundings:
    def place(path: Path, scatter_mm: float, width_ratio: float = 1, bulk: float = 1) -> Field:
        knots = np.array(path, dtype=float)
        points = knots[:, :3] + rng.normal(0, scatter_mm, (len(knots), 3))
        share_of_thigh = ramp(points[:, 1:2], 0, -20)
        points += share_of_thigh * (joint.with_thigh(points) - points)
        radii = knots[:, 3] * bulk * rng.uniform(0.85, 1.15)
        return fields.strand(np.column_stack([points, radii]), width_ratio)

    femur, tibia, patella = (bone.beyond_cartilage_mm for bone in joint.bones)
    to_bone = np.minimum(np.minimum(femur, tibia), patella)
    coarse, fine = smooth_noise(rng, 36), smooth_noise(rng, 10)
    if joint.menisci is None:
        rings = _generated_menisci(femur, tibia, rng, arthritic)
        meniscus = smooth_max(rings, -1.5 - joint.tibia.cover_mm, 2.0) + 0.15 * fine
    else:
        meniscus = _wedged(joint.menisci, femur + tibia, rng) + 0.1 * fine
    meniscal_film = np.maximum(rng.uniform(-0.4, 0.3) + 0.2 * smooth_noise(rng, 18), 0)
    fluid = _fluid(joint, meniscus, rng, arthritic, fine)

    bulk = rng.uniform(0.8, 1.35)
    nearest = second = np.full(fields.SHAPE, FAR_MM, dtype=np.float32)
    for path in _MUSCLES.values():
        belly = place(path, 2.2, rng.uniform(0.9, 1.25), bulk)
        nearest, second = np.minimum(nearest, belly), np.minimum(second, np.maximum(nearest, belly))
    muscle = np.maximum(nearest + 0.8 * coarse, (nearest - second) / 2 + 0.1 + 0.5 * coarse)
    muscle = smooth_max(muscle, rng.uniform(0, 1.6) + 0.5 * coarse - to_bone, 2.0)

    ligaments = [place(path, 1, width) for path, width in _LIGAMENTS.values()]
    ligaments += _extensor_tendons(joint, rng)
    cruciate = place(_ANTERIOR_CRUCIATE, 1)
    ligament = np.minimum(np.minimum.reduce(ligaments), cruciate + rng.uniform(0, 2) + 0.8 * fine)

    # Loose tissue of middling signal fills the notch and lines the bones and the capsule. It ends
    # at the joint surface, but for patches of pannus in some arthritic knees.
    near_joint = bump((0, -12, 0), (70, 42, 70))
    lining_mm = (
        near_joint * rng.uniform(0.2, 2.8 if arthritic else 2.0) * (1 + 0.7 * smooth_noise(rng, 24))
    )
    pannus = ramp(smooth_noise(rng, 30), 0.6, 1.4) if arthritic and rng.random() < 0.4 else 0
    lining_mm = (lining_mm + 1) * np.maximum(ramp(joint.cover_mm, 2.5, -1), pannus) - 1
    synovium = np.minimum.reduce(
        [
            to_bone - lining_mm + 0.1 * fine,
            meniscus - rng.uniform(0, 3) * (1 + 0.6 * coarse) + 0.6 * fine,
            cruciate - 0.5,
            place([(0, -22, 12, 7), (0, -7, 8, 9), (0, 2, 20, 7)], 2) + 3.5 * fine,
            fluid - rng.uniform(0, 1.5 if arthritic else 0.6),
        ]
    )

    vessels = [place(_POPLITEAL_VESSELS, 2.5) for _ in range(2)]
    for _ in range(12):
        start = rng.uniform((-50, -70, -45), (50, 60, 60))
        course = start + np.cumsum(rng.normal(0, (8, 11, 6), (6, 3)), axis=0)
        vessels.append(fields.strand(np.column_stack([course, np.full(6, rng.uniform(0.8, 1.7))])))

    limb = np.minimum.reduce([place(_LEG, 1.5, 1.05), to_bone - 2, muscle, ligament])
    skin = _envelope(limb, rng.triangular(3.5, 6, 20))
    vessel = np.maximum.reduce([np.minimum.reduce(vessels), 2 - to_bone, skin + 1])

    oedema = np.zeros(fields.SHAPE, dtype=np.float32)
    for _ in range(rng.integers(1, 5) if rng.random() < (0.7 if arthritic else 0.2) else 0):
        centre = rng.normal((rng.choice([-20, 20]), -8, -8), (6, 14, 18))
        oedema += rng.uniform(0.3, 1.3) * bump(
            centre, rng.uniform(3, 18) * rng.uniform(0.7, 1.3, 3)
        )
    oedema = np.clip(oedema * (1 + 0.25 * fine), 0, 1)
    fibula = place(_FIBULA, 1.5)
    return Surroundings(
        fibula, meniscus, meniscal_film, ligament, muscle, fluid, synovium, vessel, skin, oedema
    )


def _envelope(shape: Field, margin_mm: float) -> Field:
    """Distance to a skin stretched over a shape: grown by 25 mm, then shrunk back to the margin."""
    cell_mm, pad = 2 * fields.STEP_MM, 11
    solid = np.pad(
        np.pad(shape[::2, ::2, ::2] < 0, [(0, 0), (pad, pad), (0, 0)], "edge"),
        [(pad, pad), (0, 0), (pad, pad)],
    )
    grown = ndimage.distance_transform_edt(~solid, cell_mm) < 25
    distance = 25 - margin_mm - ndimage.distance_transform_edt(grown, cell_mm)
    indices = np.indices(fields.SHAPE, dtype=np.float32) / 2 + pad
    return fields.look_up(ndimage.gaussian_filter(distance, 1.5)[..., None], indices)[0]


def _extensor_tendons(joint: Joint, rng: np.random.Generator) -> list[Field]:
    z, y, x = joint.patella_centre_mm
    thigh = joint.with_thigh(np.array([(0.0, -75.0, -45.0), (0.0, -125.0, -47.0)]))
    quadriceps = [(z, y - 12, x - 2, 4.5), (*thigh[0], 3.8), (*thigh[1], 3.5)]
    patellar = [(z, y + 13, x - 5, 3), (z / 2 + 2, y / 2 + 22, x / 2 - 16, 2.2), (4, 33, -28, 2.6)]
    return [fields.strand(path, rng.uniform(3.8, 5.2)) for path in (quadriceps, patellar)]


def _wedged(menisci: Field, gap_mm: Field, rng: np.random.Generator) -> Field:
    """Label maps round off a meniscus. A real one lies on both plates and runs to a thin edge."""
    upright = ndimage.grey_erosion(menisci, (1, 3, 1))
    menisci = menisci + rng.uniform(0.2, 1) * (upright - menisci)
    return menisci - rng.uniform(0, 0.6) - rng.uniform(0.8, 3.2) * ramp(gap_mm, 4.5, 1)


def _generated_menisci(
    femur: Field, tibia: Field, rng: np.random.Generator, arthritic: bool
) -> Field:
    """Two open rings of wedge section, resting on the tibial cartilage."""
    rings = []
    for side, x_mm, x_radius_mm in ((-1, 0, 23), (1, 4, 19.5)):
        extrusion_mm = rng.uniform(0, 4) if arthritic else 0
        outward = side * Z - 19 - extrusion_mm
        backward = X - x_mm - rng.normal(0, 1)
        inside_rim = 20 * (
            1 - np.hypot(outward / 18.5, backward / (x_radius_mm + rng.normal(0, 1)))
        )
        width_mm = rng.uniform(8, 12.5) + (0.15 if side < 0 else 0.03) * backward
        wedge = tibia - rng.uniform(8, 11) * (1 - inside_rim / width_mm)
        ring = np.maximum(np.maximum(-inside_rim, 0.8 * wedge), rng.uniform(5, 9) - side * Z)
        ring = np.maximum(ring, np.minimum(-outward, x_radius_mm - 10 - np.abs(backward)))
        rings.append(np.maximum(ring, np.maximum(np.abs(Y) - 13, femur + tibia - 8.5)))
    return np.minimum(*rings)


def _fluid(
    joint: Joint, meniscus: Field, rng: np.random.Generator, arthritic: bool, fine: Field
) -> Field:
    """A film on the cartilage, wedges between facing surfaces, and pools in the recesses."""
    femur, tibia, patella = (bone.beyond_cartilage_mm for bone in joint.bones)
    effusion = rng.uniform(0.3, 3) if arthritic else rng.uniform(0, 1.3)
    patches = smooth_noise(rng, 26)
    film_mm = (0.3 + 0.3 * effusion) * (patches + rng.uniform(-2.2, 0)) + 0.1 * fine
    films = [
        beyond - np.minimum(film_mm, bone.cover_mm / 2 + reach_mm)
        for beyond, bone, reach_mm in zip(
            (femur, tibia, patella), joint.bones, (5, 1.5, 1.5), strict=True
        )
    ]
    wedges = [
        (femur + tibia - rng.uniform(1, 4) - 0.5 * effusion - 0.8 * patches) / 2,
        (np.minimum(femur, tibia) + np.abs(meniscus) - rng.uniform(-1, 2) - 0.8 * patches) / 2
        + ramp(meniscus, 0.5, -0.5),
        (femur + patella - rng.uniform(0.3, 3) - 1.5 * effusion - patches) / 2,
    ]
    z, y, x = joint.patella_centre_mm
    pouch_top = joint.with_thigh(np.array([(0.0, -65 - 8 * effusion, -39.0)]))[0]
    pouch = fields.strand([(z, y - 10, x + 12, 1), (*pouch_top, 0.5)], 5) + 1.5 - 1.5 * effusion
    pools = [pouch + 0.5 * fine]
    recesses = np.array(
        [
            (-27, -18, -27),
            (34, -20, -26),
            (0, -3, -19),
            (0, 0, 25),
            (28, 5, 26),
            (-22, -36, 18),
            (20, -35, 18),
            (-14, -6, -24),
            (15, -6, -25),
        ]
    )
    for centre in recesses[rng.random(len(recesses)) < 0.45]:
        ends = centre + rng.normal(0, (4, 4, 2), (2, 3))
        radii = rng.uniform(0.8, 2.2 + effusion, 2)
        pools.append(fields.strand(np.column_stack([ends, radii]), 1.6) + 0.7 * fine)
    # In the gutters fluid lies on bare bone, as thick as cartilage and in line with it.
    gutter = ramp(joint.femur.cover_mm, 3, -1) * ramp(Y, -58, -40) * ramp(femur, 8, 5)
    gutter_mm = (1.2 + effusion) * gutter * (smooth_noise(rng, 34) - rng.uniform(0.3, 1.3))
    films.append(femur - gutter_mm + 0.3 + 0.2 * fine)
    # So it does in the recesses under the menisci, and on the slopes of the tibial spines.
    recess = ramp(joint.tibia.cover_mm, 1.5, -0.5) * ramp(joint.tibia.cover_mm, -11, -6)
    recess_mm = (1.1 + 0.4 * effusion) * recess * (smooth_noise(rng, 24) + rng.uniform(-0.6, 0.8))
    films.append(tibia - recess_mm + 0.3 + 0.15 * fine)
    return np.minimum.reduce(films + wedges + pools)
