"""A whole simulated scan with its truth, from one seed."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from cartcore.anatomy.bones import Anatomy
from cartcore.segmentation import Provenance, Segmentation
from cartcore.series import Grid, Series, Side, Spacing
from cartcore.simulate.contrast import draw_contrast
from cartcore.simulate.joint import Joint, generated_joint, varied_joint
from cartcore.simulate.phantom import Defect, Phantom
from cartcore.simulate.scanner import Slicing, acquire, draw_rotation, draw_warp
from cartcore.simulate.texture import Texture
from cartcore.tissues import BONES, only

_CARTILAGE_GREY_LEVEL = 80


@dataclass(frozen=True)
class SimulatedKnee:
    series: Series
    truth: Segmentation
    anatomy: Anatomy


def simulate_knee(
    seed: int,
    *,
    shape: tuple[int, int, int] = (62, 512, 512),
    spacing_mm: Spacing = (1.5, 0.3125, 0.3125),
    arthritic: bool = False,
    bright_fluid: bool = False,
    side: Side = Side.RIGHT,
    sequence: str | None = None,
    visit: int = 0,
    defects: tuple[Defect, ...] = (),
    real: Joint | None = None,
) -> SimulatedKnee:
    """Generate a knee and scan it, with the joint in the middle of the field of view.

    The seed fixes the person and the protocol; another `visit` gives a new pose, shading and
    noise. The sequence is a fat-suppressed gradient echo, or DESS for `bright_fluid`, unless
    one of `contrast.SEQUENCES` is named. `defects` are cut into the cartilage. The shapes are
    generated, or varied from those of a `real` knee.
    """
    person, protocol = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1])
    scan = np.random.default_rng([seed, 2, visit])
    joint = varied_joint(real, person, arthritic) if real else generated_joint(person, arthritic)
    phantom = Phantom.build(joint, person, arthritic, holes=int(person.integers(3)) * arthritic)
    for defect in defects:
        phantom.cut(defect)
    size = person.uniform(0.9, 1.08) * person.normal(1, 0.025, 3)
    mirror = [1 if side is Side.RIGHT else -1, 1, 1]
    lean = draw_rotation(person, (6, 0, 0))
    grid = Grid.sagittal(shape, spacing_mm)
    slicing = Slicing(
        phantom,
        grid,
        slice_thickness_mm=spacing_mm[0],
        matrix=lean @ draw_rotation(scan, (2, 2.5, 1.5)) * mirror / size[:, None],
        centre_mm=scan.normal((0, -18, -12), (1, 2, 2)),
        warp=draw_warp(person, 1.5),
    )
    texture = Texture.draw(protocol)
    sequence = sequence or ("dess" if bright_fluid else "spgr")
    contrast = draw_contrast(protocol, sequence)

    def render(index: int) -> tuple[np.ndarray, ...]:
        return np.tensordot(contrast, slicing.shares(index, texture), axes=1), *slicing.truth(index)

    with ThreadPoolExecutor(2) as pool:
        slices = list(pool.map(render, range(shape[0])))
    signal, labels, articular, fibula = (np.stack(part) for part in zip(*slices, strict=True))
    image = acquire(signal, grid, protocol.uniform(0.03, 0.08), scan)
    series = Series(
        np.rint(image * _CARTILAGE_GREY_LEVEL),
        grid,
        number=1,
        description=f"Simulated knee, sagittal {sequence.upper()}",
        side=side,
        slice_thickness_mm=spacing_mm[0],
        simulated=True,
    )
    return SimulatedKnee(
        series,
        Segmentation(labels, grid, "truth", Provenance.IMPORTED),
        Anatomy(grid, only(labels, BONES), articular, fibula),
    )
