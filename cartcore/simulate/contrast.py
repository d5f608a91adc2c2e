"""How bright each material is in the common sequences, with the cartilage's middle zone as 1."""

# ruff: noqa: E501

import numpy as np

from cartcore.simulate.fields import Field
from cartcore.simulate.materials import Material

SEQUENCES = ("spgr", "dess", "pd-fs", "t2-fs", "t1", "pd", "gre")
"""Four with fat suppressed, then three with bright fat."""

# fmt: off
_RANGES = {
    #                                spgr         dess         pd-fs        t2-fs       t1           pd           gre
    Material.FAT:                   [(.08, .3),   (.08, .42),  (.15, .75),  (.3, 1.0),  (2.0, 4.0),  (1.5, 3.0),  (.7, 2.0)],
    Material.CORTEX:                [(.02, .1),   (.02, .15),  (.02, .2),   (.05, .3),  (.02, .3),   (.02, .3),   (.02, .15)],
    Material.OEDEMA:                [(.3, .7),    (.4, 1.0),   (.8, 2.0),   (1.2, 2.5), (.8, 1.4),   (.9, 1.5),   (.4, 1.0)],
    Material.DEEP_CARTILAGE:        [(.65, 1.05), (.3, .95),   (.15, .8),   (.15, .7),  (.5, 1.0),   (.3, .9),    (.6, 1.0)],
    Material.SUPERFICIAL_CARTILAGE: [(.7, 1.1),   (.45, 1.1),  (.35, 1.15), (.35, 1.25), (.6, 1.1),  (.45, 1.1),  (.6, 1.1)],
    Material.FLUID:                 [(.2, .65),   (1.25, 2.2), (1.3, 2.8),  (2.0, 4.0), (.5, .95),   (1.0, 2.4),  (.5, 1.8)],
    Material.SYNOVIUM:              [(.4, .85),   (.45, 1.0),  (.5, 1.3),   (.6, 1.6),  (.7, 1.2),   (.6, 1.3),   (.6, 1.0)],
    Material.MENISCUS:              [(.25, .65),  (.15, .68),  (.03, .4),   (.03, .35), (.15, .65),  (.1, .5),    (.3, .8)],
    Material.LIGAMENT:              [(.15, .5),   (.1, .6),    (.05, .35),  (.05, .35), (.1, .45),   (.05, .4),   (.15, .6)],
    Material.MUSCLE:                [(.45, .85),  (.45, 1.1),  (.5, 1.2),   (.5, 1.1),  (.75, 1.2),  (.6, 1.15),  (.6, 1.0)],
    Material.VESSEL:                [(.5, 1.4),   (.7, 1.7),   (.9, 2.6),   (1.2, 3.5), (.4, 1.3),   (.3, 1.6),   (.6, 1.6)],
}
_MARROW_OVER_FAT =                  [(.35, .9),   (.3, 1.0),   (.3, 1.05),  (.4, 1.05), (.7, 1.05),  (.7, 1.05),  (.2, .8)]
# fmt: on
_DEBRIS = [(0.03, 0.3), (0.35, 0.6), (1.3, 2.2)]
"""Dark, grey or bright, in any sequence."""


def draw_contrast(rng: np.random.Generator, sequence: str) -> Field:
    """The signal of each `Material`, drawn from the range that the sequence gives it."""
    column = SEQUENCES.index(sequence)
    signal = np.ones(len(Material), dtype=np.float32)
    for material, ranges in _RANGES.items():
        signal[material] = rng.uniform(*ranges[column])
    signal[Material.MARROW] = signal[Material.FAT] * rng.uniform(*_MARROW_OVER_FAT[column])
    signal[Material.DEBRIS] = rng.uniform(*_DEBRIS[rng.integers(len(_DEBRIS))])
    return signal
