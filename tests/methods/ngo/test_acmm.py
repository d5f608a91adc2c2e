from dataclasses import replace

import numpy as np
import pytest

from cartcore.measure.agreement.overlap import dice
from cartcore.methods.interface import Scene
from cartcore.methods.ngo.acmm import AcmmParameters
from cartcore.methods.ngo.acmm.explain import snake_steps
from cartcore.methods.ngo.acmm.snake import Terrain, evolve
from cartcore.methods.ngo.acmm.starts import snakes
from cartcore.methods.ngo.borders import paint
from cartcore.methods.ngo.bssm import detection_of
from cartcore.methods.ngo.nncm.inference import probabilities_of
from cartcore.methods.strips import region_of
from cartcore.segmentation import Cartilage
from tests.methods.ngo.phantoms import CENTRE_MM, RADIUS_MM, joint
from tests.methods.ngo.scoring import segment


def terrain(probabilities):
    probabilities = probabilities.astype(np.float32)
    return Terrain(probabilities, np.zeros_like(probabilities), (0.25, 0.25))


def circle(radius_mm, count=60):
    angles = np.arange(count) * 2 * np.pi / count
    return 12 + radius_mm * np.column_stack([np.cos(angles), np.sin(angles)])


@pytest.mark.parametrize("start_mm", [4.0, 8.0])
def test_a_closed_contour_inflates_or_deflates_onto_a_disc(start_mm):
    radii = np.hypot(*(np.indices((96, 96)) * 0.25 - 12))
    disc = terrain(1 / (1 + np.exp((radii - 6) / 0.2)))
    end = evolve(circle(start_mm), disc, AcmmParameters(continuity=0.2), closed=True)[-1]
    assert np.hypot(*(end - 12).T) == pytest.approx(6, abs=0.15)


def test_continuity_alone_keeps_a_circle_and_straightens_an_open_contour():
    flat, alone = (
        terrain(np.zeros((96, 96))),
        AcmmParameters(balloon=0, classifier=0, iterations=200),
    )
    assert evolve(circle(6, 12), flat, alone, closed=True)[-1] == pytest.approx(circle(6, 12))
    zigzag = np.column_stack([np.arange(2, 22.0), 12 + 0.5 * (-1) ** np.arange(20)])
    end = evolve(zigzag, flat, alone, closed=False)[-1]
    assert np.abs(np.diff(end[:, 1], 2)).max() < 0.1
    assert end[[0, -1], 0].tolist() == [2, 21]


@pytest.mark.parametrize("closed", [True, False])
def test_a_snake_on_noise_stops_and_stays_in_the_picture(closed):
    noise = terrain(np.random.default_rng(0).random((96, 96)))
    wild = AcmmParameters(balloon=5, step_mm=0.5, iterations=60)
    steps = evolve(circle(11), noise, wild, closed=closed)
    assert 1 < len(steps) <= 61
    assert steps[-1].min() >= 0 and steps[-1].max() <= 95 * 0.25


@pytest.mark.parametrize("contour", ["open", "closed"])
def test_both_kinds_of_contour_outline_the_cartilage(contour):
    scene, truth = joint()
    assert dice(segment("acmm", scene, contour=contour) == 2, truth == 2) > 0.95


@pytest.mark.parametrize("off_mm", [-1.0, 1.0])
def test_started_a_millimetre_off_it_converges_on_the_same_border(knee, off_mm):
    scene, parameters = Scene(knee.series, knee.anatomy), AcmmParameters()
    found, probabilities = detection_of(scene).borders, probabilities_of(scene, parameters)
    start = replace(found, inner_mm=found.inner_mm - off_mm, outer_mm=found.outer_mm + off_mm)
    moved = list(snakes(scene, parameters, probabilities, start))
    assert max(len(snake.steps) for snake in moved) < parameters.iterations
    labels = paint(region_of(scene), [snake.outline() for snake in moved])
    assert dice(labels > 0, segment("acmm", scene) > 0) > 0.98


def drawn_on(scene, polygon, cartilage=Cartilage.FEMORAL):
    return replace(scene, start_contours={1: ((cartilage, polygon),)})


def crescent(from_mm, to_mm, degrees=(-78, 138)):
    angles = np.radians(np.linspace(*degrees, 30))
    arc = np.column_stack([np.cos(angles), np.sin(angles)])
    sides = [(RADIUS_MM + from_mm) * arc, (RADIUS_MM + to_mm) * arc[::-1]]
    return (np.vstack(sides) + CENTRE_MM) / 0.3125


@pytest.mark.parametrize("drawing", [crescent(1.2, 1.8), crescent(-1.5, 4.5)[::-1]])
def test_a_rough_drawing_settles_on_the_borders(drawing):
    scene, truth = joint(femoral_mm=3.0, bone_gap_mm=9.0)
    assert dice(segment("acmm", drawn_on(scene, drawing))[1] == 2, truth[1] == 2) > 0.92


def test_a_drawing_replaces_bssms_start_in_its_own_slice_and_cartilage():
    scene, _ = joint()
    drawing = crescent(0, 2, degrees=(0, 40))
    automatic, labels = segment("acmm", scene), segment("acmm", drawn_on(scene, drawing))
    assert 0.1 < np.sum(labels[1] == 2) / np.sum(automatic[1] == 2) < 0.4
    assert np.array_equal(labels == 4, automatic == 4)
    assert np.array_equal(labels[0], automatic[0])
    starts = dict(snake_steps(drawn_on(scene, drawing), AcmmParameters(), 1))
    assert starts[Cartilage.FEMORAL][0].min(axis=0) == pytest.approx(drawing.min(axis=0), abs=1.5)


def test_a_drawing_outside_the_search_region_is_kept():
    square = np.array([[10.5, 10.5], [10.5, 30.5], [30.5, 30.5], [30.5, 10.5]])
    labels = segment("acmm", drawn_on(joint()[0], square, Cartilage.PATELLAR))
    assert np.sum(labels == 6) == pytest.approx(400, abs=4)
