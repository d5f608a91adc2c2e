import numpy as np

from cartcore.methods.registry import METHODS
from cartcore.progress import silent

THESIS_METHODS = ("bssm", "nncm", "acmm")


def segment(name, scene, **settings):
    method = METHODS[name]
    return method.run(scene, method.parameters(**settings), silent)


def count(labels, label):
    return np.count_nonzero(labels == label)
