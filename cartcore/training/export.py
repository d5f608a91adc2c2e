"""From torch to ONNX."""

import io
import warnings

import torch
from torch import Tensor, nn


def exported(
    network: nn.Module,
    inputs: dict[str, Tensor],
    outputs: list[str],
    free_axes: dict[str, dict[int, str]],
) -> bytes:
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        torch.onnx.export(
            network,
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,
        )
    return buffer.getvalue()
