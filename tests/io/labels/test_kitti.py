import shutil

import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.holdout import set_aside
from landprior_ros.io.labels.kitti_calibration import read_camera
from landprior_ros.io.labels.kitti_labels import read_labels
from landprior_ros.samples import Labels, Sample

CAR = "Car 0.10 1 1.85 387.6 181.5 423.8 203.1 1.6 1.8 3.7 -16.5 2.4 58.5 1.57"
REGION = "DontCare -1 -1 -10 503.9 169.7 590.6 190.1 -1 -1 -1 -1000 -1000 -1000 -10"
CLEAN = f"{CAR}\n{REGION}\n"
SAVED_AS = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(" ", "\t"),
    "commas": CLEAN.replace(" ", ", "),
    "semicolons": CLEAN.replace(" ", ";") + ";;;;\n",
    "empty rows and a comment": f"# drive 9\n\n  {CAR}  \n\n{REGION}",
    "upper case": CLEAN.upper(),
}


@pytest.mark.parametrize("text", SAVED_AS.values(), ids=SAVED_AS)
def test_labels_as_people_save_them(tmp_path, text):
    (tmp_path / "a.txt").write_bytes(text.encode())
    labels = read_labels(tmp_path / "a.txt")
    assert labels.named("car").tolist() == labels.has_cuboid.tolist() == [True, False]
    assert labels.xyxy[0].tolist() == [387.6, 181.5, 423.8, 203.1]
    assert labels.size_lwh[0].tolist() == [3.7, 1.8, 1.6]
    assert labels.centre_xyz[0] == pytest.approx([-16.5, 1.6, 58.5])
    assert np.isnan(labels.alpha[1])


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("Car 0 0 1.0", "15 fields; this one has 4"),
        (CAR.replace("387.6", "wide"), "left is 'wide'"),
        (CAR.replace("1.85", "nan"), "alpha is 'nan'"),
        (CAR.replace("1.85", "106"), "radians"),
        (CAR.replace("423.8", "36.2"), "ends before it starts"),
        (CAR.replace(".", ","), "not a number"),
        ("0 0.5 0.5 0.1 0.1", "15 fields"),
    ],
)
def test_a_malformed_label_is_named_with_its_line(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"{CAR}\n{line}\n")
    with pytest.raises(InputError, match=rf"a\.txt:2: .*{cause}"):
        read_labels(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("P0: 1 2", "no P2"), ("P2: 1 2", "3×4"), ("P2:" + " 0" * 12, "focal length")],
)
def test_a_malformed_calibration_is_named(tmp_path, text, cause):
    (tmp_path / "c.txt").write_text(text)
    with pytest.raises(InputError, match=rf"c\.txt.*{cause}"):
        read_camera(tmp_path / "c.txt")


def test_a_data_set_is_read_in_its_own_cameras_frame(kitti_object, streets):
    samples = read_dataset(kitti_object, "val")
    assert len(samples) == 6
    for name in ("xyxy", "alpha", "centre_xyz", "centre_xy", "pixels_per_metre"):
        expected = getattr(streets[10].labels, name)
        assert getattr(samples[0].labels, name) == pytest.approx(expected, rel=1e-3, abs=2e-3)


def test_a_split_survives_a_spreadsheet_and_names_its_faults(kitti_object, tmp_path):
    root = shutil.copytree(kitti_object, tmp_path / "set", ignore=shutil.ignore_patterns("*.png"))
    (root / "ImageSets/val.txt").write_text("1\r\n\r\n2\r\n2\r\n")
    assert [sample.name for sample in read_dataset(root, "val")] == ["000001", "000002"]
    (root / "ImageSets/val.txt").write_text("1\n777\n")
    with pytest.raises(InputError, match=r"val\.txt:2: frame '777'"):
        read_dataset(root, "val")
    with pytest.raises(InputError, match="no split called 'test'"):
        read_dataset(root, "test")


def test_scenes_are_set_aside_whole():
    samples = [
        Sample(str(i), np.zeros(0), Labels(["car"] * 2), f"drive{i // 5}") for i in range(100)
    ]
    kept, aside = set_aside(samples, ["car"], 0.12)
    assert (len(kept), len(aside)) == (90, 10)
    assert not {s.scene for s in kept} & {s.scene for s in aside}
