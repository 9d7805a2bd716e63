"""A drive along the built-in street."""

from functools import partial

from landprior_ros.arrays import Image
from landprior_ros.io.recordings.stream import CAMERA_FRAME, Frame, Stream, stamp_at
from landprior_ros.messages.transforms import Transform
from landprior_ros.perception.camera import Camera
from landprior_ros.synthetic.street import CAMERA, CAMERA_HEIGHT, Street

RENDERED = "rendered"  # its name as an input
SEED, FRAMES, METRES_PER_FRAME = 0, 40, 0.6
MOUNT = Transform("base_link", CAMERA_FRAME, (0, 0, CAMERA_HEIGHT), (-0.5, 0.5, -0.5, 0.5))


def open_rendered() -> Stream:
    street = Street(SEED)

    def read(index: int) -> tuple[Image, Camera]:
        return street.render(index * METRES_PER_FRAME).image, CAMERA

    frames = [Frame(f"{i:06d}", stamp_at(i), partial(read, i)) for i in range(FRAMES)]
    return Stream(frames, FRAMES, mounts=[MOUNT])
