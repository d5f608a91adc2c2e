"""The border network in torch: it moves the U-Net's borders to where the image puts them."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from cartcore.anatomy.regions.search import DEPTH_STEP_MM, INSIDE_BONE_MM
from cartcore.locate.columns import REACHES_MM, Columns
from cartcore.training.export import exported

_WIDTH = 64
_FACTS = 21
_ROUND_BONE, _ROUND_SURFACE = 26, 26
"""Samples of a profile about the bone's border, and about the cartilage's surface."""


class Block(nn.Module):
    """Each column learns from two others in its strip, two in other slices, and the whole knee."""

    def __init__(self) -> None:
        super().__init__()
        self.near = nn.Linear(4 * _WIDTH, 2 * _WIDTH)
        self.overall = nn.Linear(2 * _WIDTH, _WIDTH, bias=False)
        self.out = nn.Linear(2 * _WIDTH, _WIDTH)
        nn.init.zeros_(self.overall.weight)

    def forward(self, features: Tensor, neighbours: list[Tensor]) -> Tensor:
        before, after, behind, ahead = (features.index_select(0, each) for each in neighbours)
        # The two slices enter as a sum, so slice order cannot matter.
        seen = torch.cat([features, (before + after) / 2, behind, ahead], dim=1)
        found = functional.relu(self.near(seen))
        return features + self.out(found) + self.overall(found.mean(dim=0, keepdim=True))


class BorderNetwork(nn.Module):
    """`Columns` in; each column's inner and outer border, and the log odds of cartilage, out."""

    def __init__(self) -> None:
        super().__init__()
        self.entry = nn.Sequential(
            nn.Linear(_ROUND_BONE + _ROUND_SURFACE + _FACTS, 2 * _WIDTH),
            nn.ReLU(),
            nn.Linear(2 * _WIDTH, _WIDTH),
        )
        self.direct = nn.Linear(_ROUND_BONE + _ROUND_SURFACE + _FACTS, _WIDTH, bias=False)
        self.blocks = nn.ModuleList(Block() for _ in REACHES_MM)
        self.answers = nn.Linear(_WIDTH, 3)

    def forward(
        self, profiles: Tensor, outer_mm: Tensor, facts: Tensor, neighbours: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        profiles = 6 * (profiles + 0.3).sqrt() - 6
        position = outer_mm[:, None] / DEPTH_STEP_MM - 14
        first = position.floor()
        at = (first.long() + torch.arange(_ROUND_SURFACE + 1)).clamp(0, profiles.shape[1] - 1)
        samples = profiles.gather(1, at)
        surface = torch.lerp(samples[:, :-1], samples[:, 1:], position - first)
        seen = torch.cat([profiles[:, :_ROUND_BONE], surface, facts], dim=1)
        features = self.entry(seen) + self.direct(seen)
        before, after, *along = neighbours.unbind()
        for block, behind, ahead in zip(self.blocks, along[::2], along[1::2], strict=True):
            features = block(features, [before, after, behind, ahead])
        inner, outer, odds = self.answers(features).unbind(1)
        return INSIDE_BONE_MM + 0.1 * inner, outer_mm + 0.2 * outer, 2 * odds


def to_onnx(network: BorderNetwork) -> bytes:
    neighbours = torch.zeros(2 + 2 * len(REACHES_MM), 4, dtype=torch.int64)
    example = torch.ones(4, 49), torch.ones(4), torch.ones(4, _FACTS), neighbours
    free_axes = {name: {int(name == "neighbours"): "columns"} for name in Columns._fields}
    inputs = dict(zip(Columns._fields, example, strict=True))
    return exported(network, inputs, ["inner", "outer", "odds"], free_axes)
