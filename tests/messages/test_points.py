import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.messages.points import NUMBER_TYPES, point_cloud, to_xyz
from landprior_ros.messages.without_ros import make

XYZ = np.arange(1.0, 19).reshape(6, 3)
DATATYPES = {kind: number for number, kind in NUMBER_TYPES.items()}
LAYOUTS = {  # each field's type and offset, and the point's size
    "packed": ({"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8)}, 12),
    "velodyne": ({"x": ("f4", 0), "y": ("f4", 4), "z": ("f4", 8), "ring": ("u2", 16)}, 22),
    "shuffled": ({"tag": ("u1", 0), "z": ("f4", 1), "x": ("f8", 5), "y": ("f4", 15)}, 19),
    "integers": ({"X": ("i2", 0), "Y": ("u1", 2), "Z": ("i4", 3)}, 7),
}


def cloud(xyz=XYZ, layout="packed", rows=1, padding=0, order="<", **changes):
    fields, step = LAYOUTS[layout]
    formats = {name: (order + kind, offset) for name, (kind, offset) in fields.items()}
    data = np.full((len(xyz), step), 0xAB, np.uint8)
    for name, (kind, offset) in formats.items():
        if name.lower() in ("x", "y", "z"):
            values = xyz[:, "xyz".index(name.lower())].astype(kind)[:, None].view(np.uint8)
            data[:, offset : offset + values.shape[1]] = values
    data = np.pad(data.reshape(rows, -1), [(0, 0), (0, padding)], constant_values=0xCD)
    values = {
        "height": rows,
        "width": len(xyz) // rows,
        "fields": [
            make("sensor_msgs/PointField", name=name, offset=offset, datatype=DATATYPES[kind])
            for name, (kind, offset) in fields.items()
        ],
        "is_bigendian": order == ">",
        "point_step": step,
        "row_step": data.shape[1],
        "data": data.ravel(),
    }
    return make("sensor_msgs/PointCloud2", **values | changes)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("rows", "padding", "order"), [(1, 0, "<"), (2, 5, "<"), (3, 0, ">")])
def test_every_layout_gives_the_same_points(layout, rows, padding, order):
    assert to_xyz(cloud(XYZ, layout, rows, padding, order)).tolist() == XYZ.tolist()


@pytest.mark.parametrize(("rows", "row_step"), [(1, 0), (1, 6), (1, 9999), (2, 0)])
def test_a_careless_row_step_is_harmless(rows, row_step):
    assert to_xyz(cloud(rows=rows, row_step=row_step)).tolist() == XYZ.tolist()


def test_beams_without_a_return_are_left_out():
    xyz = np.array(
        [[1, 0, 0], [np.nan, 1, 1], [0, 0, 0], [1, -np.inf, 1], [1e300, 1, 1], [4, 5, 6]]
    )
    assert to_xyz(cloud(xyz, "shuffled", rows=2)).tolist() == [[1, 0, 0], [4, 5, 6]]


@pytest.mark.parametrize("points", [XYZ, np.c_[XYZ, np.ones(6)], XYZ[:0]])
def test_points_survive_their_message(points):
    message = point_cloud(make, make("std_msgs/Header"), points)
    assert np.array_equal(to_xyz(message), points[:, :3])


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width": 7}, "has 72 bytes, but 1 rows of 84"),
        ({"fields": cloud().fields[:2]}, "no field 'z', only: x, y"),
        ({"fields": [make("sensor_msgs/PointField", name="x", datatype=99)]}, "datatype 99"),
        ({"point_step": 10}, "'z' lies beyond"),
        ({"width": 2**31, "height": 2**31}, "the limit is 10,000,000"),
    ],
)
def test_a_broken_cloud_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        to_xyz(cloud(**changes))
