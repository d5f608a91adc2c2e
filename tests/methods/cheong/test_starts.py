from dataclasses import replace

import numpy as np
import pytest

from cartcore.errors import InputError
from cartcore.methods.cheong.starts import starts_on
from cartcore.methods.interface import Scene
from tests.methods.cheong.phantoms import BACK_MM, FRONT_MM, PLATEAU_MM, found, joint

PHANTOM = joint(slices=11)


def sources(scene):
    return [" ".join(start.source for start in starts_on(scene, index)) for index in range(11)]


def ends_mm(scene, index):
    (start,) = starts_on(scene, index)
    return start.points * 0.3


def test_the_ends_of_the_joint_surface_are_proposed():
    expected = [[PLATEAU_MM, FRONT_MM], [PLATEAU_MM, BACK_MM]]
    # As close as a click is expected to be: the band stops short of the rim on purpose.
    assert ends_mm(PHANTOM.scene(), 0) == pytest.approx(np.array(expected), abs=1.0)


def test_clicks_carry_six_millimetres_each_way():
    scene = PHANTOM.scene(clicks={5: PHANTOM.ends(20, 40)})
    half = ["proposed"] * 2 + ["carried"] * 3
    assert sources(scene) == [*half, "clicked", *half[::-1]]
    columns_mm = np.flatnonzero(found("canny", scene)[7].any(axis=0))[[0, -1]] * 0.3
    assert columns_mm == pytest.approx([20, 40], abs=0.7)


def test_clicks_are_blended_between_slices():
    scene = PHANTOM.scene(clicks={2: PHANTOM.ends(15, 45), 5: PHANTOM.ends(21, 39)})
    assert ends_mm(scene, 3)[:, 1] == pytest.approx([17, 43])


def test_carried_clicks_move_with_the_bone():
    moved = {}
    for key in ("bones", "articular"):
        moved[key] = getattr(PHANTOM.anatomy, key).copy()
        moved[key][6] = np.roll(moved[key][6], (-5, 10), (0, 1))
    anatomy = replace(PHANTOM.anatomy, **moved)
    scene = Scene(PHANTOM.series, anatomy, clicks={5: PHANTOM.ends(20, 40)})
    assert ends_mm(scene, 6) - ends_mm(scene, 5) == pytest.approx(
        np.tile([-1.5, 3], (2, 1)), abs=0.5
    )


def test_clicks_stop_where_the_plateau_ends():
    articular = PHANTOM.anatomy.articular.copy()
    articular[6:] = False
    anatomy = replace(PHANTOM.anatomy, articular=articular)
    scene = Scene(PHANTOM.series, anatomy, clicks={5: PHANTOM.ends()})
    assert sources(scene)[5:8] == ["clicked", "", ""]
    scene = replace(scene, clicks={5: PHANTOM.ends(), 8: PHANTOM.ends()})
    assert sources(scene)[5:9] == ["clicked", "carried", "carried", "clicked"]


def test_a_slice_marked_empty_stays_empty_and_stops_the_carry():
    scene = PHANTOM.scene(clicks={4: PHANTOM.ends(), 5: ()})
    assert sources(scene)[4:7] == ["clicked", "", "proposed"]
    assert not found("asm", scene)[5].any()


def test_a_single_click_is_not_yet_a_start():
    assert sources(PHANTOM.scene(clicks={5: (PHANTOM.ends()[0][:1],)})) == ["proposed"] * 11


def test_two_plates_on_one_slice():
    scene = PHANTOM.scene(clicks={5: PHANTOM.ends(35, 46) + PHANTOM.ends(14, 25)})
    covered = found("asm", scene)[[5, 6]].any(axis=1)
    assert covered[:, [65, 100, 135]].tolist() == [[True, False, True]] * 2


@pytest.mark.parametrize(("ends", "cause"), [((20, 22), "under 3 mm"), ((20, 70), "outside")])
def test_impossible_clicks_are_refused_with_their_slice(ends, cause):
    with pytest.raises(InputError, match=f"slice 6 .*{cause}"):
        found("canny", PHANTOM.scene(clicks={5: PHANTOM.ends(*ends)}))
