import numpy as np
import pytest

from landprior_ros.perception import boxes, cuboids
from landprior_ros.synthetic.street import CAMERA, CAMERA_HEIGHT, HEIGHT, Street


@pytest.fixture(scope="module")
def view():
    return Street(seed=3).render(2.0)


def test_a_seed_fixes_the_street(view):
    assert np.array_equal(Street(seed=3).render(2.0).image, view.image)


def test_the_depth_of_the_road_is_exact(view):
    [ray] = CAMERA.rays(np.array([[624.5, HEIGHT - 0.5]]))
    assert view.depth[-1, 624] == pytest.approx(CAMERA_HEIGHT / ray[1], rel=1e-4)


def test_boxes_are_the_outlines_of_the_3d_boxes(view):
    whole = view.labels[view.labels.truncation == 0]
    outline = CAMERA.project(cuboids.corners(whole).reshape(-1, 3)).reshape(-1, 8, 2)
    around = np.c_[outline.min(axis=1), outline.max(axis=1)]
    assert boxes.coverage(whole.xyxy, around).diagonal().min() > 0.99
    assert boxes.iou(whole.xyxy, around).diagonal().min() > 0.75


def test_a_handle_is_a_dark_spot_at_its_own_depth(view):
    near = view.handles_xyz[view.handles_xyz[:, 2] < 20]
    assert len(near)
    for handle, (x, y) in zip(near, CAMERA.project(near).astype(int), strict=True):
        assert view.depth[y, x] == pytest.approx(handle[2], rel=0.01)
        assert view.image[y, x].sum() < view.image[y + 7, x].sum()
