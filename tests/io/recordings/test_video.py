import os
import resource
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.io.recordings.bag_writer import new_bag
from landprior_ros.io.recordings.inputs import open_input
from landprior_ros.io.recordings.stream import Reading
from landprior_ros.io.recordings.video import new_video
from landprior_ros.messages.common import header, time
from landprior_ros.messages.without_ros import make

TENTH = 10**8
NOISE = np.random.default_rng(0).integers(0, 255, (30, 48, 64, 3), np.uint8)


def grey(index):
    return np.full((48, 64, 3), 16 * index, np.uint8)


def picture(image, index):
    frame = av.VideoFrame.from_ndarray(image, "bgr24")
    frame.pts = index
    frame.time_base = Fraction(1, 10)
    return frame


def write(path, images, sound_seconds=0):
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(str(path), "w", options=options) as container:
        track = container.add_stream("mpeg4" if path.suffix == ".avi" else "libx264", 10)
        track.codec_context.width = 64
        track.codec_context.height = 48
        if sound_seconds:
            sound = container.add_stream("aac", 8000)
            silence = np.zeros((2, 8000 * sound_seconds), np.float32)
            samples = av.AudioFrame.from_ndarray(silence, "fltp")
            samples.sample_rate = 8000
            samples.pts = 0
            container.mux(sound.encode(samples) + sound.encode())
        for index, image in enumerate(images):
            container.mux(track.encode(picture(image, index)))
        container.mux(track.encode())
    return path


def read(path):
    """Each frame's stamp in tenths of a second with the index of its grey; and the problems."""
    reading = Reading(open_input(path))
    return [(f.stamp_ns / TENTH, round(image.mean() / 16)) for f, image, _ in reading], reading.bad


@pytest.mark.parametrize(
    "name", ["a.mp4", "a.TS", "a.mkv", "a.avi", os.fsdecode(b"caf\xe9 #1.mp4")]
)
def test_a_whole_video_gives_every_frame(tmp_path, name):
    path = write(tmp_path / name, map(grey, range(12)))
    assert read(path) == ([(10 + i, i) for i in range(12)], 0)


def test_sound_that_outlasts_the_pictures_is_no_damage(tmp_path):
    assert read(write(tmp_path / "a.mkv", map(grey, range(5)), sound_seconds=3))[1] == 0


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.ts"])
def test_a_cut_video_is_read_and_reported(tmp_path, caplog, name):
    data = write(tmp_path / name, NOISE).read_bytes()
    (tmp_path / name).write_bytes(data[: len(data) * 2 // 3 | 1])
    frames, problems = read(tmp_path / name)
    assert 10 < len(frames) < 25
    assert problems
    assert {"a.mkv": "3.0 s", "a.ts": "cut short"}.get(name, "declares 30 frames") in caplog.text


def test_damage_in_the_middle_is_reported_and_the_rest_is_read(tmp_path):
    data = bytearray(write(tmp_path / "a.mp4", NOISE).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 3000] = bytes(3000)
    (tmp_path / "a.mp4").write_bytes(data)
    frames, problems = read(tmp_path / "a.mp4")
    assert (frames[-1][0], problems > 0) == (39, True)


def test_written_video_keeps_its_stamps_and_suits_a_browser(tmp_path):
    tenths = [10, 11, 16, 17, 25]
    with new_video(path := tmp_path / "a.mp4", 10) as add:
        for index, stamp in enumerate(tenths):
            add(grey(index), stamp * TENTH)
    assert read(path) == ([(stamp, index) for index, stamp in enumerate(tenths)], 0)
    with av.open(str(path)) as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
    assert path.read_bytes().index(b"moov") < path.read_bytes().index(b"mdat")


def test_a_phones_portrait_video_is_turned(tmp_path):
    image = grey(0)
    image[:16, :16] = 255
    data = write(path := tmp_path / "a.mp4", [image]).read_bytes()
    unturned = struct.pack(">5i", 1 << 16, 0, 0, 0, 1 << 16)
    start = data.index(unturned, data.index(b"tkhd"))
    clockwise = struct.pack(">5i", 0, 1 << 16, 0, -1 << 16, 0)
    path.write_bytes(data[:start] + clockwise + data[start + len(clockwise) :])
    [(_, turned, _)] = Reading(open_input(path))
    assert (turned.shape, turned[4, -4, 0] > 200) == ((64, 48, 3), True)


def test_a_write_that_fails_keeps_the_earlier_video(tmp_path):
    def record(images):
        with new_video(tmp_path / "a.mp4", 10) as add:
            for image in images:
                add(image)

    record([grey(1)])
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))  # as a full disk would
    try:
        with pytest.raises(InputError, match="cannot write there"):
            record(NOISE)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert read(tmp_path / "a.mp4") == ([(10, 1)], 0)
    assert len(list(tmp_path.iterdir())) == 1


@pytest.mark.parametrize("b_frames", [0, 2])
@pytest.mark.parametrize("kind", ["sensor_msgs", "foxglove_msgs", "ffmpeg_image_transport_msgs"])
def test_an_h264_topic_is_read_from_its_first_key_frame(tmp_path, kind, b_frames):
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width = 64
    encoder.height = 48
    encoder.pix_fmt = "yuv420p"
    encoder.time_base = Fraction(1, 10)
    encoder.options = {"x264-params": f"keyint=5:scenecut=0:bframes={b_frames}:b-adapt=0"}
    packets = [p for i in range(15) for p in encoder.encode(picture(grey(i), i))] + encoder.encode()
    with new_bag(tmp_path / "a.mcap") as bag:
        for index, packet in list(enumerate(packets))[2:]:
            stamp = (10 + index) * TENTH
            stamped = header(make, stamp, "eye")
            name, fields = {
                "sensor_msgs": ("CompressedImage", {"header": stamped, "format": "h264"}),
                "foxglove_msgs": (
                    "CompressedVideo",
                    {"timestamp": time(make, stamp), "format": "h264"},
                ),
                "ffmpeg_image_transport_msgs": (
                    "FFMPEGPacket",
                    {"header": stamped, "encoding": "libx264"},
                ),
            }[kind]
            data = np.frombuffer(bytes(packet), np.uint8)
            bag.write("/video", stamp, make(f"{kind}/{name}", data=data, **fields))
    assert read(tmp_path / "a.mcap") == ([(10 + i, i) for i in range(5, 15)], 0)
