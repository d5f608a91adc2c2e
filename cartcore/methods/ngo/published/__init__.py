"""The three methods as chapters 3 to 5 of the thesis describe them, with its own constants.

Only what cannot carry to another scan is replaced: the locator chooses the slices and places the
rectangles, and the scan is scaled to the thesis's greys.
"""

from dataclasses import replace

from cartcore.methods.interface import Method
from cartcore.methods.ngo import CITATION
from cartcore.methods.ngo.published import acmm, bssm, nncm
from cartcore.parameters import Parameters, Region

BSSM = Method(
    name="bssm-published",
    title="BSSM as published",
    summary="Chapter 3 of the thesis: Sobel and Otsu by column, with hard fall-back rules.",
    parameters=Parameters,
    run=bssm.run,
    colour="#88CCEE",
    phrase="bi-directional scanning (BSSM) in the published preset",
    citation=CITATION,
    region=Region.BOX,
)
NNCM = replace(
    BSSM,
    name="nncm-published",
    title="NNCM as published",
    summary="Chapter 4 of the thesis: a perceptron classifies square patches of pixels.",
    run=nncm.run,
    colour="#CC6677",
    phrase="a neural network classifier (NNCM) in the published preset",
    account="The published NNCM's classifier was trained once, on simulated knees.",
)
ACMM = replace(
    BSSM,
    name="acmm-published",
    title="ACMM as published",
    summary="Chapter 5 of the thesis: a closed snake with its energies, in steps of a pixel.",
    run=acmm.run,
    colour="#117733",
    phrase="an active contour model (ACMM) in the published preset",
    account="The published ACMM starts from the published BSSM and takes its external energy from "
    "the published NNCM, so it is not independent of those two.",
)
