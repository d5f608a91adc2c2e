"""Average two rounds' weights: `python -m cartcore.training.blend --help`."""

from pathlib import Path
from typing import Annotated

import torch
import typer

from cartcore.training.unet import from_onnx, to_onnx


def blend(
    earlier: Path,
    later: Path,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    later_share: Annotated[float, typer.Option(min=0, max=1)] = 0.7,
) -> None:
    """Go back part of the way that a round went. That undoes what fits only the simulator."""
    network = from_onnx(earlier)
    with torch.no_grad():
        for own, other in zip(network.parameters(), from_onnx(later).parameters(), strict=True):
            own.lerp_(other, later_share)
    out.write_bytes(to_onnx(network))


if __name__ == "__main__":
    typer.run(blend)
