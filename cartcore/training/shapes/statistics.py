"""Procrustes alignment and principal modes (Cootes et al. 1995).

A shape is a vector of complex landmarks, column + i·row, so that scaling and rotating it is one
multiplication. As a real vector it is (x1, y1, ..., xn, yn), the paper's equation 3.
"""

import numpy as np
from numpy.typing import NDArray

from cartcore.methods.cheong.shape_model import Shape

ALIGNMENT_ROUNDS = 5  # outlines this alike settle to rounding error in three


def align_to(shapes: Shape, target: Shape) -> Shape:
    """Move, turn and scale each shape into the tangent plane of the centred unit `target`."""
    centred = shapes - shapes.mean(axis=-1, keepdims=True)
    aligned: Shape = centred / (centred @ target.conj())[..., None]
    return aligned


def procrustes_mean(shapes: Shape) -> Shape:
    """The centred mean shape of unit size, turned as the shapes are on average."""
    upright = (shapes - shapes.mean(axis=1, keepdims=True)).mean(axis=0)
    mean: Shape = upright / np.linalg.norm(upright)
    for _ in range(ALIGNMENT_ROUNDS):
        mean = align_to(shapes, mean).mean(axis=0)
        mean /= np.linalg.norm(mean)
    return mean


def principal_modes(aligned: Shape) -> tuple[NDArray[np.float64], Shape]:
    """Every variance, largest first, and its mode, one a row."""
    variances, vectors = np.linalg.eigh(np.cov(aligned.view(np.float64), rowvar=False))
    vectors = np.ascontiguousarray(vectors.T[::-1])
    # An eigenvector's sign is arbitrary; fixing it makes the model the same on every machine.
    vectors *= np.sign(vectors[np.arange(len(vectors)), np.abs(vectors).argmax(axis=1)])[:, None]
    return np.maximum(variances[::-1], 0), vectors.view(np.complex128)
