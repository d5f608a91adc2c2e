"""The bi-directional scanning segmentation method (Ngo 2011, chapter 3)."""

from cartcore.methods.interface import Method, Scene
from cartcore.methods.ngo import CITATION
from cartcore.methods.ngo.borders import outlines, paint, wanted_strips
from cartcore.methods.ngo.bssm.detection import Detection, detect
from cartcore.methods.ngo.bssm.parameters import BssmParameters
from cartcore.methods.strips import region_of, strips_of
from cartcore.progress import Progress
from cartcore.segmentation import Labels

DEFAULTS = BssmParameters()


def detection_of(scene: Scene, parameters: BssmParameters = DEFAULTS) -> Detection:
    """The scan of the whole knee.

    The one with default parameters is kept for ACMM, and the latest other one for the
    full run that follows a preview.
    """
    name = "bssm", scene.region, parameters == DEFAULTS
    return scene.memo.value(name, parameters, lambda: detect(strips_of(scene), parameters))


def run(scene: Scene, parameters: BssmParameters, progress: Progress) -> Labels:
    progress(0.0, "Laying out the search region")
    region = region_of(scene)
    progress(0.4, "Scanning the columns")
    borders = detection_of(scene, parameters).borders
    return paint(region, outlines(region, borders, wanted_strips(scene, region)))


METHOD = Method(
    name="bssm",
    title="BSSM",
    summary="Scans the cartilage column by column in both directions, by edges and thresholds.",
    parameters=BssmParameters,
    run=run,
    colour="#0072B2",
    phrase="bi-directional scanning of edges and thresholds (BSSM)",
    citation=CITATION,
    account="BSSM ran in CartCore's improved preset, which expects the inner border on the located "
    "bone where the deep layer is dark.",
)
