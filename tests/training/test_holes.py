import torch

from cartcore.training.faults import Dice
from cartcore.training.holes import punch


def test_a_hole_takes_one_cartilage_from_the_image_and_the_truth_alike():
    torch.manual_seed(0)
    codes = torch.zeros((12, 5, 320, 320), dtype=torch.uint8)
    codes[:11, :, 100:106], codes[:11, :, 106:112] = 2, 4
    offsets_mm = torch.tensor([0, -1.5, 1.5, -30, 30]).expand(12, 5)
    water, truth = punch((codes > 0).float(), codes, offsets_mm, Dice(12, 64, codes.device))
    changed = water != (codes > 0)
    assert torch.equal(changed[:, 0], truth != codes[:, 0])
    assert not changed[:, 3:].any() and not changed[11].any()
    for own, signal, hole in zip(codes[:11], water, changed, strict=False):
        assert len(own[hole].unique()) == 1
        assert abs(signal[hole].unique().item() - 1) > 0.3
