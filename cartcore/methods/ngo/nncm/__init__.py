"""The neural network classifier method (Ngo 2011, chapter 4)."""

from cartcore.methods.interface import Method, Scene
from cartcore.methods.ngo import CITATION
from cartcore.methods.ngo.borders import outlines, paint, wanted_strips
from cartcore.methods.ngo.nncm.inference import probabilities_of
from cartcore.methods.ngo.nncm.parameters import NncmParameters
from cartcore.methods.ngo.nncm.scan import scan_probabilities
from cartcore.methods.strips import region_of
from cartcore.progress import Progress, portion
from cartcore.segmentation import Labels


def run(scene: Scene, parameters: NncmParameters, progress: Progress) -> Labels:
    probabilities = probabilities_of(scene, parameters, portion(progress, 0, 0.9))
    progress(0.9, "Scanning the classifier's output")
    region = region_of(scene)
    borders = scan_probabilities(region, probabilities, parameters.threshold)
    return paint(region, outlines(region, borders, wanted_strips(scene, region)))


METHOD = Method(
    name="nncm",
    title="NNCM",
    summary="A small neural network, trained on simulated knees, classifies each point's patch.",
    parameters=NncmParameters,
    run=run,
    colour="#D55E00",
    phrase="a neural network classifier of image patches (NNCM)",
    citation=CITATION,
    account="NNCM ran in CartCore's improved preset, with a classifier that was trained once on "
    "simulated knees and is told the distance to the located bones.",
)
