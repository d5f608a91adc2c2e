"""Applying one method to a scene, and knowing when its result still holds."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from cartcore import __version__
from cartcore.io.sources.files import file_hash
from cartcore.methods.interface import Method, Scene
from cartcore.methods.registry import find_method
from cartcore.parameters import Parameters, Region
from cartcore.progress import Progress
from cartcore.quality.refusals import require_usable_contrast
from cartcore.segmentation import Labels, Segmentation
from cartcore.series import Grid

GivenParameters = Parameters | Mapping[str, Any] | None
"""A method's parameters: its dataclass, some of the values by name, or None for the defaults."""


@dataclass(frozen=True, eq=False)
class Result:
    """A method's automatic result, with what made it.

    `inputs` is a digest of the request and of the user's guidance. `version` is CartCore's, and
    the hashes are the SHA-256 of the shape model, if not the shipped one, and of the weights.
    """

    segmentation: Segmentation
    parameters: dict[str, Any]
    region: Region
    seconds: float
    inputs: str
    shape_model_hash: str | None
    version: str
    model_hash: str | None

    def record(self) -> dict[str, Any]:
        """All but the labels, ready for JSON."""
        return {key: value for key, value in vars(self).items() if key != "segmentation"}

    @classmethod
    def from_record(
        cls,
        method: str,
        labels: Labels,
        grid: Grid,
        record: Mapping[str, Any],
        run: Mapping[str, Any],
    ) -> "Result":
        """`run` has the version and weights of a record that does not give its own."""
        return cls(
            Segmentation(labels, grid, method, cartilages=find_method(method).cartilages),
            dict(record["parameters"]),
            Region(record["region"]),
            float(record["seconds"]),
            str(record["inputs"]),
            record["shape_model_hash"],
            str(record.get("version", run["version"])),
            record.get("model_hash", run["model_hash"]),
        )


def as_parameters(method: Method, given: GivenParameters) -> Parameters:
    return given if isinstance(given, Parameters) else method.parameters.from_values(given or {})


def find_cartilage(
    method: Method, scene: Scene, parameters: Parameters, progress: Progress
) -> Labels:
    require_usable_contrast(scene, method)
    return method.run(scene, parameters, progress)


def compute_result(
    method: Method, scene: Scene, parameters: Parameters, model_hash: str | None, progress: Progress
) -> Result:
    started = time.perf_counter()
    labels = over_bones(find_cartilage(method, scene, parameters, progress), scene.anatomy.bones)
    return Result(
        Segmentation(labels, scene.series.grid, method.name, cartilages=method.cartilages),
        asdict(parameters),
        scene.region,
        time.perf_counter() - started,
        digest_inputs(scene, asdict(parameters)),
        file_hash(scene.shape_model) if scene.shape_model else None,
        __version__,
        model_hash,
    )


def over_bones(cartilage: Labels, bones: Labels) -> Labels:
    labels = bones.copy()
    np.copyto(labels, cartilage, where=cartilage > 0)
    return labels


def digest_inputs(scene: Scene, parameters: Mapping[str, Any]) -> str:
    """Stored results hold this digest, so a change in its recipe makes them all stale."""
    clicks = {i: [points.tolist() for points in plates] for i, plates in scene.clicks.items()}
    contours = {
        i: [(part.value, points.tolist()) for part, points in drawn]
        for i, drawn in scene.start_contours.items()
    }
    digest = hashlib.sha256(repr((dict(parameters), str(scene.region), clicks, contours)).encode())
    if scene.reference:
        digest.update(np.ascontiguousarray(scene.reference.labels).data)
        digest.update(scene.reference.slice_is_labelled.tobytes())
    if scene.shape_model:
        digest.update(scene.shape_model.read_bytes())
    return digest.hexdigest()
