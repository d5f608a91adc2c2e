"""The U-Net's own cartilage, from the same pass of the network that located the bones."""

import numpy as np

from cartcore.methods.interface import Method, Scene
from cartcore.parameters import Parameters
from cartcore.progress import Progress
from cartcore.segmentation import Labels


def run(scene: Scene, parameters: Parameters, progress: Progress) -> Labels:
    labels = scene.network_labels
    if labels is None:
        raise ValueError("The scene holds no network labels.")
    is_cartilage = ((labels & 1) == 0) | (labels == 7)
    return np.multiply(labels, is_cartilage, dtype=np.uint8)


METHOD = Method(
    name="unet",
    title="U-Net",
    summary="A network trained on simulated knees. Recommended: it works on every contrast.",
    parameters=Parameters,
    run=run,
    needs_dark_marrow=False,
    is_network=True,
)
