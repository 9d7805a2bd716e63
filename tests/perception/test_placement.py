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


def boxed(wall, size_xy, depth):
    found = Landmarks(["handle"], wall.xy, covariance=np.eye(2), size_xy=size_xy)
    noisy = depth + np.random.default_rng(0).normal(0, 0.002, depth.shape)
    return on_surfaces(found, noisy, rooms.SIZE, rooms.CAMERA)


@pytest.mark.parametrize("yaw", [0, 0.6])
@pytest.mark.parametrize(
    ("size_xy", "rows", "stand_off"),
    [
        ((120, 24), (-12, 12), 0.06),  # a lever
        ((120, 70), (-35, -15), 0.06),  # on a long back plate, so that it misses the middle
        ((300, 400), (-200, 200), 0.008),  # a switch's plate
        ((700, 700), (-350, 350), 0.008),  # that overflows the frame
    ],
)
def test_a_box_has_its_own_point_and_its_doors_normal(yaw, size_xy, rows, stand_off):
    wall = rooms.wall(yaw=yaw, distance=0.5)
    x, y = wall.xy.astype(int)
    proud = rooms.plane_depth(wall.normal, wall.xyz + stand_off * wall.normal)
    own = np.s_[
        max(y + rows[0], 0) : y + rows[1], max(x - size_xy[0] // 2, 0) : x + size_xy[0] // 2
    ]
    depth = wall.depth.copy()
    depth[own] = proud[own]
    depth[:, x + size_xy[0] // 2 + 15 :] += 2  # the door's edge
    found = boxed(wall, size_xy, depth)
    assert (found.xyz[0] - wall.xyz) @ wall.normal == pytest.approx(stand_off, abs=0.002)
    assert rooms.CAMERA.project(found.xyz)[0] == pytest.approx(wall.xy)
    assert found.normal[0] @ wall.normal > np.cos(np.radians(2))


def test_a_handle_that_returns_no_depth_is_on_its_door_with_a_wide_covariance():
    wall = rooms.wall(yaw=0, distance=0.5)
    x, y = wall.xy.astype(int)
    wall.depth[y - 14 : y + 14, x - 62 : x + 62] = np.nan
    found = boxed(wall, (120, 24), wall.depth)
    assert found.xyz[0] == pytest.approx(wall.xyz, abs=0.002)
    assert found.covariance_xyz[0, 2, 2] > 0.03**2


@pytest.mark.parametrize("how", ["clean", "noise", "speckles", "hole", "edge", "pillar", "coarse"])
def test_a_far_box_is_placed_as_well_as_a_point(how):
    wall = rooms.wall()
    assert boxed(wall, (16, 24), spoiled(wall, how)).xyz[0] == pytest.approx(wall.xyz, abs=0.01)
