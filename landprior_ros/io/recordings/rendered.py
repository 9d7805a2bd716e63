"""A drive along the built-in street."""

from functools import partial

from landprior_ros.arrays import Image
from landprior_ros.io.recordings.stream import CAMERA_FRAME, RecordedFrame, Stream, stamp_at
from landprior_ros.messages.transforms import BASE_FRAME, FIXED_FRAME, Transform
from landprior_ros.perception.camera import Camera
from landprior_ros.synthetic.street import CAMERA, CAMERA_HEIGHT, Street

SEED = 0
FRAMES = 40
METRES_PER_FRAME = 0.6
MOUNT = Transform(BASE_FRAME, CAMERA_FRAME, (0, 0, CAMERA_HEIGHT), (-0.5, 0.5, -0.5, 0.5))


def open_rendered() -> Stream:
    street = Street(SEED)

    def read(distance: float) -> tuple[Image, Camera]:
        return street.render(distance).image, CAMERA

    def frame(index: int) -> RecordedFrame:
        distance = index * METRES_PER_FRAME
        pose = Transform(FIXED_FRAME, BASE_FRAME, (distance, 0, 0), (0, 0, 0, 1))
        return RecordedFrame(
            f"{index:06d}", stamp_at(index), partial(read, distance), transforms=[pose]
        )

    return Stream(list(map(frame, range(FRAMES))), FRAMES, static_transforms=[MOUNT])
