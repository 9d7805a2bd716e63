import cv2
import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.io.recordings.inputs import open_input

K = np.array([[525.0, 0, 322.5], [0, 520, 241], [0, 0, 1]])
D = np.array([-0.1, 0.02, 1e-5, 0.001])
ROS = f"""image_width: 640
image_height: 480
camera_matrix: {{rows: 3, cols: 3, data: {K.ravel().tolist()}}}
distortion_coefficients: {{data: {D.tolist()}}}
"""
KALIBR = f"""cam0:
  camera_model: pinhole
  intrinsics: [525, 520, 322.5, 241]
  distortion_model: radtan
  distortion_coeffs: {D.tolist()}
  resolution: [640, 480]
"""
ECHO = f"width: 640\nheight: 480\nd: {D.tolist()}\nk: {K.ravel().tolist()}\n---\n"


def camera_of(path):
    cv2.imwrite(str(image := path.with_name("a.png")), np.zeros((480, 640), np.uint8))
    return next(iter(open_input(image, calib=path).frames)).read()[1]


@pytest.mark.parametrize(
    ("text", "fisheye"),
    [
        (ROS, False),
        ("\ufeff" + ROS.replace("\n", "\r\n"), False),
        (ECHO, False),
        (KALIBR, False),
        (KALIBR.replace("radtan", "equidistant"), True),
        (f"camera_matrix: {K.tolist()}\ndist_coeff: {[D.tolist()]}", False),
    ],
)
def test_yaml_files_give_the_camera(tmp_path, text, fisheye):
    (tmp_path / "a.yaml").write_bytes(text.encode())
    camera = camera_of(tmp_path / "a.yaml")
    assert (camera.matrix.tolist(), camera.distortion.tolist()) == (K.tolist(), D.tolist())
    assert camera.fisheye == fisheye


@pytest.mark.parametrize("name", ["a.yml", "a.xml", "a.json"])
@pytest.mark.parametrize("fisheye", [0, 1])
def test_what_opencv_writes_gives_the_camera(tmp_path, name, fisheye):
    file = cv2.FileStorage(str(tmp_path / name), cv2.FILE_STORAGE_WRITE)
    file.write("image_width", 640)
    file.write("image_height", 480)
    file.write("fisheye_model", fisheye)
    file.write("camera_matrix", K)
    file.write("distortion_coefficients", D)
    file.release()
    camera = camera_of(tmp_path / name)
    assert np.r_[camera.matrix.ravel(), camera.distortion] == pytest.approx(np.r_[K.ravel(), D])
    assert camera.fisheye == fisheye


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.yaml", f"camera_matrix: {K.T.tolist()}", "transposed"),
        ("a.yaml", f"camera_matrix: {K.tolist()}\nlens_coefs: [0.1]", "lens_coefs"),
        ("a.yaml", KALIBR + KALIBR.replace("cam0", "cam1"), "2 cameras"),
        ("a.yaml", KALIBR.replace("pinhole", "omni"), "camera_model"),
        ("a.yaml", KALIBR.replace("radtan", "fov"), "fov"),
        ("a.yaml", "[1, 2]", "a.yaml"),
        ("a.txt", "P2: 721 0 609 44 0 721 172 0 0 0 1 0", "P2 is for another image"),
    ],
)
def test_a_file_that_cannot_be_the_images_is_refused(tmp_path, name, text, cause):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=cause):
        camera_of(tmp_path / name)
