"""Make the U-Net's faster 8-bit copy: `python -m cartcore.training.quantise --help`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import onnx
import torch
import typer
from onnxruntime import quantization

from cartcore.simulate.materials import Material
from cartcore.training.batches import Pool
from cartcore.training.oai import ANATOMY_HELP
from cartcore.training.slabs import CALIBRATION_STREAM, SLABS_A_KNEE, simulate_slabs

_KNEES, _SLICES = 3, 48
_CLIPPED_PERCENT = 0.001


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, slices: torch.Tensor) -> None:
        self._inputs = ({"slices": each[None].numpy()} for each in slices)

    def get_next(self) -> Any:
        return next(self._inputs, None)


def write_quantised(source: Path, out: Path, slices: torch.Tensor) -> None:
    """Round the convolutions to 8 bits, with ranges taken from a batch of typical inputs."""
    nodes = onnx.load(source).graph.node
    first = [node.op_type for node in nodes].index("Conv")
    # Scaling the image and writing the scores stay exact: both are cheap, and both are sensitive.
    exact = [node.name for node in nodes[:first]] + ["/scores/Conv", "/upright/Conv"]
    logging.disable(logging.WARNING)
    quantization.quantize_static(
        source,
        out,
        _Samples(slices),
        quant_format=quantization.QuantFormat.QOperator,
        op_types_to_quantize=["Conv", "Add", "Relu", "Resize"],
        nodes_to_exclude=exact,
        per_channel=True,
        # Seven-bit weights cannot overflow on processors without VNNI, so all give one answer.
        reduce_range=True,
        activation_type=quantization.QuantType.QUInt8,
        calibrate_method=quantization.CalibrationMethod.Percentile,
        extra_options={"CalibPercentile": 100 - _CLIPPED_PERCENT},
    )
    logging.disable(logging.NOTSET)


def quantise(
    anatomy: Annotated[Path, typer.Option(help=ANATOMY_HELP)],
    source: Annotated[Path, typer.Option(help="The ONNX file in full precision.")],
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
) -> None:
    """Round the U-Net to 8 bits, calibrated on simulated knees."""
    torch.manual_seed(0)
    pool = Pool(SLABS_A_KNEE * _KNEES, len(Material), torch.device("cpu"), 0)
    for knee in range(_KNEES):
        for slab in simulate_slabs([0, CALIBRATION_STREAM, knee], anatomy):
            pool.add(slab)
    slices = pool.draw(_SLICES, 256).slices
    write_quantised(source, out, slices)


if __name__ == "__main__":
    typer.run(quantise)
