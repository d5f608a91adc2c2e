"""The U-Net's own cartilage and menisci, from the same pass that located the bones."""

from cartcore.methods.interface import Method, Scene
from cartcore.parameters import Parameters
from cartcore.progress import Progress
from cartcore.segmentation import Labels
from cartcore.tissues import SOFT_TISSUES, only


def run(scene: Scene, parameters: Parameters, progress: Progress) -> Labels:
    labels = scene.network_labels
    if labels is None:
        raise ValueError("The scene holds no network labels.")
    return only(labels, SOFT_TISSUES)


METHOD = Method(
    name="unet",
    title="U-Net",
    summary="A network trained on simulated knees. Recommended: it works on every contrast.",
    parameters=Parameters,
    run=run,
    colour="#332288",
    phrase="the same U-Net",
    tissues=SOFT_TISSUES,
    needs_dark_marrow=False,
    is_network=True,
)
