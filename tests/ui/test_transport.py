"""What travels between the server and the viewer."""

import base64
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as some
from hypothesis.extra.numpy import array_shapes, arrays

from cartcore.series import Grid, Series
from cartcore.ui.viewer import images
from cartcore.ui.viewer.encoding import from_runs, to_runs


@settings(derandomize=True, deadline=None, max_examples=50)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2), elements=some.integers(0, 6)))
def test_runs_give_back_any_slice(plane):
    labels, sent = from_runs(base64.b64encode(to_runs(plane).tobytes()).decode(), plane.shape)
    np.testing.assert_array_equal(labels, plane)
    np.testing.assert_array_equal(sent, plane > 0)


def test_a_large_volume_goes_binned_and_in_parcels(monkeypatch):
    monkeypatch.setattr(images, "MOST_VOXELS", 1000)
    monkeypatch.setattr(images, "PARCEL_VOXELS", 400)
    voxels = np.zeros((10, 21, 16), np.float32)
    voxels[:, 4:8, 2:5] = 900
    series = Series(voxels, Grid.sagittal(voxels.shape, (1, 1, 1)))

    header, greys = images.parcel(series, around=7).split(b"\n", 1)
    described = json.loads(header)
    assert described["size"] == {"slices": 10, "rows": 10, "columns": 8, "binning": 2}
    assert (described["first"], described["count"]) == (5, 5)
    expected = np.zeros((5, 10, 8), np.uint8)
    expected[:, 2:4, 1:3] = 255, 128
    np.testing.assert_array_equal(np.frombuffer(greys, np.uint8), expected.ravel())
    assert images.parcel(series, around=None).endswith(b"}\n")
