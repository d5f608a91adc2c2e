"""What any point of a phantom is made of, as shares of materials that each have one signal."""

from enum import IntEnum

import numpy as np

from cartcore.simulate.fields import Field, ramp
from cartcore.simulate.phantom import FIBULAR_GAP_MM, Phantom
from cartcore.simulate.texture import Texture


class Material(IntEnum):
    FAT = 0
    MARROW = 1
    CORTEX = 2
    OEDEMA = 3
    CARTILAGE = 4
    DEEP_CARTILAGE = 5
    SUPERFICIAL_CARTILAGE = 6
    FLUID = 7
    SYNOVIUM = 8
    MENISCUS = 9
    LIGAMENT = 10
    MUSCLE = 11
    VESSEL = 12
    DEBRIS = 13
    """Scar, clot or gas: of any brightness but the cartilage's."""


def material_shares(phantom: Phantom, texture: Texture, points_mm: Field, edge_mm: float) -> Field:
    """The share of each `Material` at (3, ...) points, with borders `edge_mm` wide."""
    painter = _Painter(phantom, texture, points_mm, edge_mm)
    painter.bone()
    painter.cartilage()
    painter.joint_space()
    painter.muscle()
    painter.loose_tissue()
    return painter.shares


class _Painter:
    """Fills the points from the bones outward: each tissue gets the room that is left."""

    def __init__(self, phantom: Phantom, texture: Texture, points_mm: Field, edge_mm: float):
        self.texture, self.points_mm, self.edge_mm = texture, points_mm, edge_mm
        self.place = phantom.at(points_mm)
        self.grain = texture.grain_at(points_mm, self.place.bone_mm)
        self.shaft = ramp(np.abs(points_mm[1] + 8), 28, 70)
        self.room = np.ones_like(self.shaft)
        self.shares = np.zeros((len(Material), *self.room.shape), dtype=np.float32)

    def inside(self, signed_mm: Field) -> Field:
        return ramp(signed_mm, self.edge_mm / 2, -self.edge_mm / 2)

    def between(self, inner_mm: Field, outer_mm: Field) -> Field:
        """A layer's share of the room outside the shape that it lies on, however thin it is."""
        inner = self.inside(inner_mm)
        return ramp((self.inside(outer_mm) - inner) / (1.0001 - inner), 0, 1)

    def fill(self, extent: Field, main: Material, *admixtures: tuple[Material, Field]) -> None:
        """Take `extent` of the room. Each admixture gets its share of what the others leave."""
        taken = extent * self.room
        self.room -= taken
        for other, share in admixtures:
            part = taken * share
            self.shares[other] += part
            taken -= part
        self.shares[main] += taken

    def bone(self) -> None:
        place, texture, grain, shaft = self.place, self.texture, self.grain, self.shaft
        to_bone = np.minimum(
            place.bone_mm, np.maximum(place.around.fibula, FIBULAR_GAP_MM - place.bone_mm)
        )
        shell_mm = texture.cortex_mm * (1 + 0.25 * grain.coarse[0]) + 3 * shaft
        # The plate under the cartilage is thickest where it bears the load.
        plate_mm = texture.subchondral_mm[place.which] * (
            0.75 + 0.5 * place.along_field + 0.15 * grain.broad[0]
        )
        shell_mm += (plate_mm - shell_mm) * ramp(place.cover_mm, -2, 1) * (1 - shaft)
        height_mm = (
            np.abs(self.points_mm[1] + 7) - 23 + 1.8 * grain.broad[1] + 0.4 * grain.coarse[1]
        )
        scar = ramp(np.abs(height_mm), 0.9, 0) * ramp(to_bone, -1, -3) * texture.growth_plate
        bony = texture.trabeculae * (1 + 0.8 * grain.fine[0] + 0.4 * grain.fibre[0])
        dense = ramp(place.bone_mm, -7, -1) * ramp(place.cover_mm, 0, 8)
        dense *= texture.sclerosis * ramp(grain.broad[2] + 0.4 * grain.fine[2], -1, 1.5)
        red = texture.red_marrow * (shaft + 0.3 * grain.broad[2] + 0.2)
        red += ramp(grain.fine[1] + 0.5 * grain.fibre[1] - texture.marrow_vessels, 0, 1.5)
        oedema = place.around.oedema * (1 + 0.22 * grain.fine[3]) + red + np.maximum(-scar, 0)
        dark = ramp(bony + dense + np.maximum(scar, 0), 0, 1)
        self.fill(
            self.inside(to_bone),
            Material.MARROW,
            (Material.CORTEX, np.maximum(self.inside(-to_bone - shell_mm), dark)),
            (Material.OEDEMA, ramp(oedema, 0, 1)),
        )

    def cartilage(self) -> None:
        place, texture, grain = self.place, self.texture, self.grain
        to_surface_mm = np.minimum(-place.plate_mm, place.contact_mm).clip(min=0)
        from_bone_mm = place.bone_mm.clip(min=0)
        depth = from_bone_mm / (from_bone_mm + to_surface_mm + 0.05)
        # Deep fibres stand on the bone. They are darkest along the field and bright at 55° to it.
        coupling = np.abs(1.5 * place.along_field**2 - 0.5).clip(max=1)
        orientation = 1 - texture.magic_angle * (1 - coupling)
        deep_share = (
            texture.deep_share[place.which] * (0.5 + 0.7 * orientation) + 0.1 * grain.broad[3]
        )
        deep = ramp(deep_share - depth, -texture.deep_softness, texture.deep_softness)
        skin_mm = texture.superficial_mm * (1 + 0.3 * grain.broad[0])
        superficial = ramp(skin_mm - to_surface_mm, -0.3, 0.3) * ramp(depth, 0.35, 0.65)
        mottle = texture.mottle * (0.6 * grain.coarse[3] + 0.5 * grain.broad[1])
        mottle += 0.25 * texture.mottle * grain.fine[2]
        dim = texture.dimming * coupling * ramp(grain.broad[2], -2, 0.5) + np.maximum(mottle, 0)
        line = ramp(place.contact_mm, 0.25 + self.edge_mm / 2, 0.05)
        line *= ramp(texture.contact_line + 0.25 * grain.broad[0], 0, 1)
        hole = self.inside(place.hole_mm)
        self.fill(
            self.between(place.bone_mm, place.plate_mm),
            Material.CARTILAGE,
            (Material.FLUID, hole * texture.hole_is_fluid),
            (Material.FLUID if texture.contact_is_fluid else Material.LIGAMENT, line * (1 - hole)),
            (Material.CORTEX, dim.clip(max=0.7)),
            (Material.DEBRIS, hole),
            (Material.FLUID, ramp(-mottle, 0, 1.3)),
            (Material.SUPERFICIAL_CARTILAGE, superficial),
            (Material.DEEP_CARTILAGE, deep * orientation),
        )

    def joint_space(self) -> None:
        place, texture, grain, around = self.place, self.texture, self.grain, self.place.around
        core = ramp(-place.meniscus_mm, 0, 2)
        degenerate = texture.meniscal_signal * core * (0.5 + 0.3 * grain.coarse[1])
        degenerate += 0.07 * grain.fine[1] + 0.05
        tear = ramp(np.abs(grain.broad[3] + 0.15 * grain.coarse[0]), 0.1, 0)
        tear *= 0.6 * ramp(grain.broad[0] - texture.tears, 0, 0.5)
        film = self.between(place.plate_mm, place.plate_mm - around.meniscal_film)
        self.fill(film * self.inside(around.meniscus), Material.FLUID)
        self.fill(
            self.inside(around.meniscus),
            Material.MENISCUS,
            (Material.FLUID, tear),
            (Material.SYNOVIUM, ramp(degenerate, 0, 1)),
        )
        fronds = ramp(grain.fibre[2] + grain.coarse[2], 1, 3)
        self.fill(
            self.between(place.plate_mm, around.fluid), Material.FLUID, (Material.SYNOVIUM, fronds)
        )
        # The joint between tibia and fibula has cartilage too, which is none of the knee's.
        facet_mm = np.maximum(around.fibula, place.bone_mm) - FIBULAR_GAP_MM - 0.3
        self.fill(self.inside(facet_mm), Material.CARTILAGE)
        loose = ramp(grain.fibre[3] + 0.5 * grain.broad[3], 0, 4)
        self.fill(self.inside(around.ligament), Material.LIGAMENT, (Material.SYNOVIUM, loose))
        capsule_mm = (
            texture.capsule_mm * (1 + 0.5 * grain.broad[1]) * ramp(self.points_mm[2], 2, 14)
        )
        held_mm = np.minimum(place.plate_mm, around.fluid)
        self.fill(
            self.between(held_mm, held_mm - capsule_mm),
            Material.LIGAMENT,
            (Material.SYNOVIUM, ramp(grain.broad[2] + 0.4 * grain.coarse[2], -0.5, 2)),
        )

    def muscle(self) -> None:
        grain, around = self.grain, self.place.around
        wall = ramp(grain.broad[0], 0.3, 1.5)
        self.fill(self.inside(around.vessel), Material.VESSEL, (Material.LIGAMENT, wall))
        fat = ramp(grain.fibre[1] + 0.4 * grain.broad[3] - self.texture.marbling, 0, 1)
        fascia = 0.3 * ramp(around.muscle, -1.2, 0) * grain.broad[1]
        self.fill(
            self.inside(around.muscle + 0.25 * grain.fibre[0]),
            Material.MUSCLE,
            (Material.FAT, 0.8 * fat),
            (
                Material.LIGAMENT,
                ramp(0.06 * grain.fibre[2] + 0.03 * grain.fine[2] + fascia, -0.06, 1),
            ),
        )

    def loose_tissue(self) -> None:
        place, texture, around, points_mm = (
            self.place,
            self.texture,
            self.place.around,
            self.points_mm,
        )
        broad, coarse, fine, fibre = (
            self.grain.broad,
            self.grain.coarse,
            self.grain.fine,
            self.grain.fibre,
        )
        self.fill(
            self.between(place.plate_mm, around.synovium + 0.15 * fine[3]),
            Material.SYNOVIUM,
            (Material.FAT, ramp(fibre[3] + 0.6 * fine[1] + 0.6 * broad[0], 0.2, 2.5)),
            (Material.LIGAMENT, ramp(fibre[0] + 0.5 * fine[2], 0.3, 3)),
        )
        lobules = ramp(np.abs(0.5 * fibre[2] + coarse[1] + 0.2 * fine[0]), 0.25, 0)
        lobules *= ramp(broad[3], -1, 1)
        # Connective tissue thickens towards the joint, most of all behind it.
        density = texture.clutter * ramp(place.plate_mm, 15, 2) * (1 - self.shaft)
        density *= 0.3 + ramp(points_mm[2], -12, 12)
        strands = ramp(fibre[1] + 0.45 * fine[2] + 0.5 * broad[0] + density, 0.7, 2.8)
        septa = texture.septa * np.maximum(0.7 * lobules, strands) + 0.08 * ramp(fine[3], -1, 2)
        # The leg runs on above and below the grid, but the skin closes beyond its other faces.
        past_grid_mm = np.maximum(np.abs(points_mm[0]) - 64, np.abs(points_mm[2] - 4.5) - 79.5)
        skin_mm = around.skin + np.maximum(past_grid_mm, 0)
        veins = ramp(fibre[0] + 0.45 * fine[1] + 0.35 * coarse[2] + 0.3 * density, 2.3, 3.4)
        self.fill(
            self.inside(skin_mm),
            Material.FAT,
            (
                Material.DEBRIS,
                ramp(broad[2] + 0.5 * coarse[0] + 0.3 * fibre[2] - texture.debris, 0, 0.6),
            ),
            (Material.VESSEL, veins),
            (Material.LIGAMENT, ramp(fibre[3] + 0.6 * density, 1.6, 3.2)),
            (Material.SYNOVIUM, np.maximum(septa.clip(max=1), 0.7 * self.inside(-skin_mm - 1.4))),
        )
