"""PointCloud2 messages to N×3 arrays, and back.

Bags are read without ROS, so sensor_msgs_py is not at hand; it also ignores the padding of rows.
"""

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError
from landprior_ros.messages.common import Make, Message
from landprior_ros.perception.frame import MAX_POINTS

POINT_CLOUD = "sensor_msgs/msg/PointCloud2"
# sensor_msgs/PointField's constants
NUMBER_TYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
FLOAT32 = 7


def to_xyz(message: Message) -> Array:
    """The cloud's returns, as N×3 float32 metres in its own frame.

    Drivers mark a beam with no return by NaN, infinity or (0, 0, 0); those are left out.
    """
    height = message.height
    width = message.width
    if height * width > MAX_POINTS:
        raise InputError(f"the cloud has {height * width:,} points; the limit is {MAX_POINTS:,}")
    if not height * width:
        return np.zeros((0, 3), np.float32)
    row_bytes = width * message.point_step
    # Many drivers leave row_step wrong in a cloud of one row, where it means nothing.
    row_step = max(message.row_step, row_bytes) if height > 1 else row_bytes
    if len(message.data) < (height - 1) * row_step + row_bytes:
        raise InputError(
            f"the cloud's data has {len(message.data)} bytes, "
            f"but {height} rows of {row_step} are declared"
        )
    columns = np.empty((3, height, width), np.float32)
    strides = row_step, message.point_step
    with np.errstate(over="ignore", invalid="ignore"):
        for column, axis in zip(columns, "xyz", strict=True):
            kind, offset = _field(message, axis)
            column[:] = np.ndarray(column.shape, kind, message.data, offset, strides)
    columns = columns.reshape(3, -1)
    returned = np.isfinite(columns).all(axis=0) & columns.any(axis=0)
    return (columns if returned.all() else columns.compress(returned, axis=1)).T


def point_cloud(make: Make, header: Message, xyz: Array) -> Message:
    """From N×3 points; a fourth column, as in KITTI's scans, is their intensity."""
    values = np.ascontiguousarray(xyz, "<f4")
    names = ("x", "y", "z", "intensity")[: values.shape[1]]
    fields = [
        make("sensor_msgs/PointField", name=name, offset=4 * index, datatype=FLOAT32, count=1)
        for index, name in enumerate(names)
    ]
    return make(
        "sensor_msgs/PointCloud2",
        header=header,
        height=1,
        width=len(values),
        fields=fields,
        point_step=4 * len(names),
        row_step=values.nbytes,
        data=values.ravel().view(np.uint8),
        is_dense=bool(np.isfinite(values).all()),
    )


def _field(message: Message, name: str) -> tuple[np.dtype, int]:
    """Its type, and its offset in a point."""
    field = next((field for field in message.fields if field.name.lower() == name), None)
    if field is None:
        names = ", ".join(field.name for field in message.fields)
        raise InputError(f"the cloud has no field {name!r}, only: {names[:80]}")
    if field.datatype not in NUMBER_TYPES:
        raise InputError(f"the cloud's field {name!r} has the unknown datatype {field.datatype}")
    kind = np.dtype((">" if message.is_bigendian else "<") + NUMBER_TYPES[field.datatype])
    if field.offset + kind.itemsize > message.point_step:
        raise InputError(
            f"the cloud's field {name!r} lies beyond its point_step of {message.point_step} bytes"
        )
    return kind, field.offset
