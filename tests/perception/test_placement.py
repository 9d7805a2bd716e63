import numpy as np
import pytest

from landprior_ros.perception.landmarks import Landmarks
from landprior_ros.perception.placement import on_sides
from landprior_ros.perception.surfaces import on_surfaces
from tests import rooms


def place(wall, depth):
    return on_surfaces(
        Landmarks(["switch"], wall.xy, covariance=np.eye(2)), depth, rooms.SIZE, rooms.CAMERA
    )


def spoiled(wall, how):
    depth = wall.depth.copy()
    rng = np.random.default_rng(0)
    x, y = wall.xy.astype(int)
    if how == "noise":
        depth += rng.normal(0, 0.006, depth.shape)
    elif how == "speckles":
        chance = rng.random(depth.shape)
        depth[chance < 0.5] = np.nan
        depth[chance > 0.95] = 7
    elif how == "hole":
        depth[y - 7 : y + 8, x - 7 : x + 8] = np.nan
    elif how == "edge":
        depth[:, x + 3 :] += 1.5
    elif how == "pillar":
        depth[:, x + 5 :] = depth[:, : x - 5] = 5
    elif how == "coarse":
        depth = depth.reshape(120, 4, 160, 4).mean(axis=(1, 3))
    return depth


@pytest.mark.parametrize("yaw", [0, 0.5, -0.9])
@pytest.mark.parametrize("how", ["clean", "noise", "speckles", "hole", "edge", "pillar", "coarse"])
def test_the_point_is_within_a_centimetre_of_the_wall(how, yaw):
    wall = rooms.wall(yaw=yaw)
    found = place(wall, spoiled(wall, how))
    assert np.linalg.norm(found.xyz[0] - wall.xyz) < 0.01
    assert np.linalg.eigvalsh(found.covariance_xyz[0]).min() > 0
    if how != "pillar":
        assert found.normal[0] @ wall.normal > np.cos(np.radians(3))


@pytest.mark.parametrize("kept", [np.s_[:0], np.s_[:, :300], np.s_[:, 390:]])
def test_no_valid_depth_at_the_point_gives_no_point(kept):
    wall = rooms.wall()
    depth = np.full_like(wall.depth, np.nan)
    depth[kept] = wall.depth[kept]
    assert np.isnan(place(wall, depth).xyz).all()


def test_a_true_handle_on_a_true_box_is_placed_where_it_is(streets):
    for sample in streets[:6]:
        truth = sample.keypoints
        points = Landmarks(truth.category, truth.xy, covariance=[np.eye(2)] * len(truth))
        found = on_sides(points, sample.labels[truth.box_index], sample.camera)
        assert found.xyz == pytest.approx(truth.xyz, abs=0.15)
        assert (np.linalg.eigvalsh(found.covariance_xyz) > 0).all()
