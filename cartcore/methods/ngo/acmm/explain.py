"""The snakes of one slice, step by step."""

from dataclasses import replace

from cartcore.methods.interface import Points, Scene
from cartcore.methods.ngo.acmm.parameters import AcmmParameters
from cartcore.methods.ngo.acmm.starts import snakes
from cartcore.methods.ngo.nncm.inference import probabilities_of
from cartcore.methods.strips import region_of
from cartcore.segmentation import Cartilage


def snake_steps(
    scene: Scene, parameters: AcmmParameters, slice_index: int
) -> list[tuple[Cartilage, list[Points]]]:
    """For each snake, its polygon in pixels at the start and after each iteration that moved it."""
    scene, region = replace(scene, slices=(slice_index,)), region_of(scene)
    return [
        (snake.cartilage, [region.to_pixels(snake.to_slice(step)) for step in snake.steps])
        for snake in snakes(scene, parameters, probabilities_of(scene, parameters))
    ]
