"""Models that came as bytes, from an upload or a study file. The methods take them as files."""

import hashlib
from pathlib import Path

from cartcore.io.sources.atomic import write_file
from cartcore.study.store import data_folder

NETWORK_FILE = "fine-tuned.onnx"
SHAPES_FILE = "shapes.npz"


def kept_model(content: bytes, name: str) -> Path:
    """The model as a file in the user's data folder."""
    path = data_folder() / "models" / hashlib.sha256(content).hexdigest() / name
    if not path.is_file():
        write_file(path, content)
    return path
