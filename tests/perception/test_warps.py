import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from landprior_ros.perception import warps
from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.samples import Keypoints, Labels, Sample
from landprior_ros.training.landmarks.views import Views
from landprior_ros.training.recipe import LandmarkRecipe


def blob(xy, sigma, size=(600, 400)):
    x, y = np.meshgrid(*(np.arange(side) + 0.5 for side in size))
    grey = 255 * np.exp(-((x - xy[0]) ** 2 + (y - xy[1]) ** 2) / (2 * sigma**2))
    return np.dstack([grey.round().astype(np.uint8)] * 3)


def centroid(image):
    y, x = np.indices(image.shape[:2]) + 0.5
    return np.array([np.average(axis, weights=image[..., 0]) for axis in (x, y)])


@given(
    xy=st.tuples(st.floats(200, 400), st.floats(150, 250)),
    scale=st.tuples(st.floats(0.15, 2), st.floats(0.15, 2)),
    lands=st.tuples(st.floats(90, 110), st.floats(90, 110)),
    mirror=st.sampled_from([1, -1]),
)
def test_points_survive_resizing_cropping_and_mirroring(xy, scale, lands, mirror):
    scale = np.multiply(scale, (mirror, 1))
    affine = warps.scaling(scale, lands - scale * xy)
    point = Landmarks(["dot"], xy).mapped(affine)
    assert centroid(warps.warped(blob(xy, 10), affine, (200, 200))) == pytest.approx(
        point.xy[0], abs=0.1
    )
    assert point.mapped(warps.inverse(affine)).xy[0] == pytest.approx(xy)


@pytest.mark.parametrize("within", [["thing"], []])
def test_training_views_keep_points_on_their_pixels_and_swap_left_for_right(within):
    xy = (310.3, 195.8)
    names = ["left_eye", "right_eye"]
    points = Keypoints(names[:1], xy, box_index=[0])
    sample = Sample("a", blob(xy, 4), Labels(["thing"], [100, 80, 500, 320]), "a", keypoints=points)
    recipe = LandmarkRecipe(categories=names, within=within, max_pixels=200_000, canvas=(256, 192))
    views = Views([sample], recipe)
    rng = np.random.default_rng(0)
    seen = []
    for view in [views.crop(rng) if within else views.window(recipe.view, rng) for _ in range(40)]:
        if len(view.points) and not (view.image[[0, -1]].any() or view.image[:, [0, -1]].any()):
            assert centroid(view.image) == pytest.approx(view.points.xy[0], abs=0.1)
            seen.append(view.points.category[0])
    assert set(seen) == set(names)


def test_a_covariance_follows_its_point():
    point = Landmarks(["dot"], (1, 1), covariance=[[4, 1], [1, 9]]).mapped(
        warps.scaling((-2, 3), (0, 0))
    )
    assert point.covariance[0].tolist() == [[16, -6], [-6, 81]]


@pytest.mark.parametrize("side", [10, 96, 170, 900])
def test_a_crop_is_its_box_with_a_margin_at_any_scale(side):
    image = np.full((1201, 1403, 3), 100, np.uint8)
    image[201 : 201 + side, 303 : 303 + side] = 200
    [crop] = warps.crops(image, np.array([[303, 201, 303 + side, 201 + side]]), 96, 0.1)
    weight = crop[..., 0] / 100 - 1
    assert weight.mean() == pytest.approx(1 / 1.2**2, abs=0.01)
    assert np.average(np.arange(96), weights=weight.sum(axis=0)) == pytest.approx(47.5, abs=0.15)


def test_a_crop_is_black_beyond_the_image_and_does_not_alias():
    stripes = np.tile(np.array([0, 200], np.uint8), (800, 400))[..., None].repeat(3, axis=2)
    [crop] = warps.crops(stripes, np.array([[0.0, 0, 700, 700]]), 96, 0.15)
    assert crop[:10].max() == 0
    assert np.abs(crop[20:90, 20:90] - 100.0).max() < 3
