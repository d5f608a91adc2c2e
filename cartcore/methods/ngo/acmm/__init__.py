"""The active contour models method (Ngo 2011, chapter 5)."""

from cartcore.methods.interface import Method, Scene
from cartcore.methods.ngo import CITATION
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.methods.ngo.acmm.starts import snakes
from cartcore.methods.ngo.borders import paint
from cartcore.methods.ngo.nncm.inference import probabilities_of
from cartcore.methods.strips import region_of
from cartcore.progress import Progress, portion
from cartcore.segmentation import Labels


def run(scene: Scene, parameters: AcmmParameters, progress: Progress) -> Labels:
    probabilities = probabilities_of(scene, parameters, portion(progress, 0, 0.7))
    region, outlines = region_of(scene), []
    for snake in snakes(scene, parameters, probabilities):
        progress(0.7 + 0.3 * snake.slice_index / region.grid.shape[0], "Moving the contours")
        outlines.append(snake.outline())
    return paint(region, outlines)


METHOD = Method(
    name="acmm",
    title="ACMM",
    summary="A snake that starts from BSSM's outline and settles on the classifier's border.",
    parameters=AcmmParameters,
    run=run,
    colour="#009E73",
    phrase="an active contour model (ACMM)",
    citation=CITATION,
    account="ACMM ran in CartCore's improved preset; it starts from BSSM's outline and settles on "
    "the border of NNCM's classifier, so it is not independent of those two.",
    takes_contours=True,
)
