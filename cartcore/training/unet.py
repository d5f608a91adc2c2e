"""The U-Net in torch, and its passage to and from ONNX."""

import copy
from itertools import pairwise
from pathlib import Path

import onnx
import torch
from torch import Tensor, nn
from torch.nn import functional

from cartcore.locate.channels import CLASSES
from cartcore.tissues import Label
from cartcore.training.export import exported

_WIDTHS = (32, 48, 80, 112, 160)
_KERNEL_RMS = 0.08


class Convolution(nn.Module):
    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        super().__init__()
        self.weights = nn.Conv2d(inputs, outputs, size, stride, padding=(size - 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)

    def forward(self, features: Tensor) -> Tensor:
        return self.norm(self.weights(features))


class Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.convolution = Convolution(width, width)

    def forward(self, features: Tensor) -> Tensor:
        return functional.relu(features + self.convolution(features))


class UNet(nn.Module):
    """Five slices of any intensity scale in; class scores, and a score for "upright knee", out.

    The first layer halves the resolution and the last restores it, so borders keep the full
    resolution at a quarter of the cost.
    """

    def __init__(self) -> None:
        super().__init__()

        def blocks(width: int, count: int) -> nn.Sequential:
            return nn.Sequential(*(Residual(width) for _ in range(count)))

        entries = [Convolution(5, _WIDTHS[0], 4, 2)]
        steps = list(pairwise(_WIDTHS))
        entries += [Convolution(fine, coarse, 3, 2) for fine, coarse in steps]
        self.down = nn.ModuleList(
            nn.Sequential(entry, nn.ReLU(), blocks(width, count))
            for entry, width, count in zip(entries, _WIDTHS, (1, 1, 2, 2, 3), strict=True)
        )
        self.narrow = nn.ModuleList(Convolution(coarse, fine, 1) for fine, coarse in steps)
        self.up = nn.ModuleList(
            blocks(width, count) for width, count in zip(_WIDTHS, (1, 2, 1, 1), strict=False)
        )
        self.scores = nn.Conv2d(_WIDTHS[0], 4 * (CLASSES + 1), 1)
        self.upright = nn.Conv2d(_WIDTHS[-1], 1, 1)

    def forward(self, slices: Tensor) -> tuple[Tensor, Tensor]:
        level = (slices * slices).mean(dim=(1, 2, 3), keepdim=True).sqrt()
        middle, *others = (slices / (level + 1e-12)).split(1, dim=1)
        # Each pair enters as its smaller and larger value, so slice order cannot matter.
        pairs = [
            pick(*pair) for pair in (others[:2], others[2:]) for pick in (torch.min, torch.max)
        ]
        features = 2 * (torch.cat([middle, *pairs], dim=1) + 0.05).sqrt() - 1.8
        if self.training:
            features = features.contiguous(memory_format=torch.channels_last)
        skips = []
        for stage in self.down:
            features = stage(features)
            skips.append(features)
        upright = self.upright(features).mean(dim=(1, 2, 3))
        for depth in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[depth](features), scale_factor=2.0)
            features = self.up[depth](skips[depth] + coarse)
        return functional.pixel_shuffle(self.scores(features), 2), upright

    def folded(self) -> "UNet":
        """A copy with batch normalisation merged into the weights."""
        result = copy.deepcopy(self).cpu().eval()
        for layer in list(result.modules()):
            if isinstance(layer, Convolution) and isinstance(layer.norm, nn.BatchNorm2d):
                layer.weights = nn.utils.fuse_conv_bn_eval(layer.weights, layer.norm)
                layer.norm = nn.Identity()
        return result

    @torch.no_grad()
    def unfold(self, slices: Tensor) -> None:
        """Give a folded network its batch normalisation back, leaving it the same on this batch."""

        def restore(layer: Convolution, inputs: object, output: Tensor) -> None:
            norm = layer.norm = nn.BatchNorm2d(output.shape[1], device=output.device)
            spread, mean = torch.std_mean(output, dim=(0, 2, 3))
            norm.weight.copy_(spread)
            norm.bias.copy_(mean)
            kernel, layer.weights.bias = layer.weights.weight, None
            # Normalised kernels learn at a rate that goes by their size, so all get the same.
            kernel.mul_(
                _KERNEL_RMS / (kernel.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1e-9)
            )

        layers = [layer for layer in self.modules() if isinstance(layer, Convolution)]
        hooks = [layer.register_forward_hook(restore) for layer in layers]
        self(slices)
        for hook in hooks:
            hook.remove()


def to_onnx(network: UNet) -> bytes:
    size = {2: "rows", 3: "columns"}
    inputs = {"slices": torch.ones(1, 5, 64, 64)}
    return exported(
        network.folded(), inputs, ["scores", "upright"], {"slices": size, "scores": size}
    )


def from_onnx(path: Path) -> UNet:
    network = UNet().folded()
    stored = onnx.load(path, load_external_data=False).graph.initializer
    state = {entry.name: torch.tensor(onnx.numpy_helper.to_array(entry)) for entry in stored}
    if len(state["scores.bias"]) == 4 * CLASSES:
        # CartCore 0.2.0 knew no menisci. They start as a fainter copy of the background.
        for name, fainter in (("scores.weight", 0), ("scores.bias", 4)):
            rows, at = state[name], 4 * Label.MENISCI
            state[name] = torch.cat([rows[:at], rows[:4] - fainter, rows[at:]])
    network.load_state_dict(state)
    return network
