"""The U-Net's weights on ONNX Runtime."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cartcore.errors import InputError
from cartcore.locate.channels import CLASSES, SIZE_MULTIPLE
from cartcore.tissues import Label

SHIPPED_WEIGHTS = Path(__file__).with_name("unet.onnx")
"""In full precision, for fine-tuning. Its 8-bit copy is the one that runs."""
FAST_WEIGHTS = Path(__file__).with_name("unet-int8.onnx")


def _session_of(weights: bytes) -> Any:
    # ONNX Runtime starts its usage reporting on import, unless told not to beforehand.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])


class Model:
    """A loaded U-Net. Each call takes one core, and several threads may call at once."""

    def __init__(self, weights: bytes) -> None:
        self._session = _session_of(weights)

    def __call__(self, slices: NDArray[np.float32]) -> tuple[NDArray[np.float32], float]:
        """From (5, rows, columns): the scores, and the log odds of an upright sagittal knee."""
        scores, upright = self._session.run(None, {"slices": slices[None]})
        scores = scores[0]
        if len(scores) == CLASSES:  # a model fine-tuned with 0.2.0, which knew no menisci
            scores = np.insert(scores, Label.MENISCI, -1e4, axis=0)
        return scores, float(upright[0])


def model_hash(path: Path | None = None) -> str:
    """SHA-256 of the weights that run: the given file, or else the shipped one."""
    return hashlib.sha256((path or FAST_WEIGHTS).read_bytes()).hexdigest()


def load_model(path: Path | None = None) -> Model:
    path = path or FAST_WEIGHTS
    if not path.is_file():
        raise InputError(f"There is no model file {path.name}. Make one with `cartcore train`.")
    return _load(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=2)
def _load(path: Path, modified_ns: int) -> Model:
    try:
        model = Model(path.read_bytes())
        scores, _ = model(np.ones((5, SIZE_MULTIPLE, SIZE_MULTIPLE), dtype=np.float32))
        scores.reshape(CLASSES + 1, SIZE_MULTIPLE, SIZE_MULTIPLE)
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise InputError(
            f"{path.name} is not a CartCore model. Make one with `cartcore train`."
        ) from error
    return model
