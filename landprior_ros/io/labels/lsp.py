"""Leeds Sports Pose: `joints.mat` and `images/`. The first half is for training."""

from pathlib import Path

import numpy as np

from landprior_ros.errors import InputError
from landprior_ros.files import files_in
from landprior_ros.io.labels.shapes import size_of
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Keypoints, Labels, Sample

# fmt: off
JOINTS = ("right_ankle", "right_knee", "right_hip", "left_hip", "left_knee", "left_ankle",
          "right_wrist", "right_elbow", "right_shoulder", "left_shoulder", "left_elbow",
          "left_wrist", "neck", "head_top")
# fmt: on
TORSO = [JOINTS.index("left_shoulder"), JOINTS.index("right_hip")]  # what errors are divided by


def read_lsp(root: Path, split: str) -> list[Sample]:
    """Each photo is one `person`. Hidden joints count, as in the benchmark."""
    from scipy.io import loadmat  # slow to import, and no other format needs it

    images = files_in(root / "images", IMAGE_SUFFIXES)
    try:
        joints = loadmat(root / "joints.mat")["joints"].T
    except Exception as error:  # SciPy raises many kinds
        raise InputError(f"{root / 'joints.mat'}: not LSP's joints: {error}") from error
    if joints.shape != (len(images), len(JOINTS), 3):
        raise InputError(f"{root / 'joints.mat'}: expected 3×14×{len(images)} numbers")
    samples = []
    half = len(images) // 2
    for index in range(half) if split == "train" else range(half, len(images)):
        path = images[index]
        xy = joints[index, :, :2] - 0.5  # MATLAB's first pixel is at 1
        unit = np.full(len(JOINTS), max(np.linalg.norm(np.subtract(*xy[TORSO])), 1))
        points = Keypoints(JOINTS, xy, box_index=np.zeros(len(JOINTS)), unit=unit)
        person = Labels(["person"], [0, 0, *size_of(path)])
        samples.append(Sample(path.stem, path, person, path.stem, keypoints=points, split=split))
    return samples
