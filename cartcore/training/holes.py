"""New holes in training images: the slabs' own are too few to learn their look from."""

import torch
from torch import Tensor

from cartcore.locate.channels import PIXEL_MM
from cartcore.tissues import CARTILAGES
from cartcore.training.faults import Dice
from cartcore.training.slabs import SLAB_PIXELS

_RADII_MM = (3.0, 10.0)
_FILLS = torch.tensor([[0.05, 0.35], [0.4, 0.68], [1.45, 2.4]])
"""Dark, grey or bright, as shares of the signal of the cartilage that is lost."""
_COARSE = 4
_SIDE = SLAB_PIXELS // _COARSE


def punch(water: Tensor, codes: Tensor, offsets_mm: Tensor, dice: Dice) -> tuple[Tensor, Tensor]:
    """Fill a ball's worth of one cartilage evenly, and give the signal and the middle's truth.

    `water` and `codes` are (image, slice, row, column), with the middle slice first and the
    others `offsets_mm` from it.
    """
    coarse = codes[:, 0, ::_COARSE, ::_COARSE].flatten(1)
    is_cartilage = torch.stack([coarse == int(label) for label in CARTILAGES]).any(dim=0)
    at = (is_cartilage * torch.rand(coarse.shape, device=dice.device)).argmax(dim=1, keepdim=True)
    label, is_on_cartilage = (
        each.gather(1, at).view(-1, 1, 1, 1) for each in (coarse, is_cartilage)
    )
    row, column = at.view(-1, 1, 1, 1) // _SIDE * _COARSE, at.view(-1, 1, 1, 1) % _SIDE * _COARSE
    ticks = torch.arange(SLAB_PIXELS, device=dice.device, dtype=water.dtype)
    within_mm2 = ((ticks[:, None] - row) ** 2 + (ticks - column) ** 2) * PIXEL_MM**2
    radius_mm = dice.uniform(*_RADII_MM) * is_on_cartilage
    across_mm = offsets_mm[..., None, None] + radius_mm * dice.uniform(-0.6, 0.6)
    hole = (within_mm2 < radius_mm**2 - across_mm**2) & (codes == label)
    lost = (water * hole).sum(dim=(1, 2, 3), keepdim=True) / (
        hole.sum(dim=(1, 2, 3), keepdim=True) + 1
    )
    low, high = _FILLS.to(dice.device)[dice.uniform(0, 2.999).long()].unbind(-1)
    filled = torch.where(hole, lost * torch.lerp(low, high, dice.uniform(0, 1)), water)
    return filled, codes[:, 0] * ~hole[:, 0]
