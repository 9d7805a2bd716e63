"""One small data set, as each tool saves it, must read the same."""

import json
import unicodedata

import cv2
import numpy as np
import PIL.Image
import pytest
from scipy.io import savemat

from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.holdout import set_aside
from landprior_ros.perception import boxes
from tests.support import write_kitti_drive

NAME = "Tür nº 1.JPG"
KIND = "Pièce jointe"
BOX = [20, 10, 60, 50]
POINT = [30, 25]
FILES = {
    "coco": {
        "labels.json": json.dumps(
            {
                "images": [
                    {"id": 1, "file_name": f"C:\\photos\\{NAME}", "width": 200, "height": 100}
                ],
                "annotations": [
                    {
                        "image_id": 1,
                        "category_id": 7,
                        "bbox": [20, 10, 40, 40],
                        "keypoints": [30, 25, 2, 0, 0, 0],
                    }
                ],
                "categories": [{"id": 7, "name": KIND, "keypoints": ["knob", "hinge"]}],
            }
        )
    },
    "yolo": {
        "data.yaml": f"names: [{KIND}]\nkpt_shape: [2, 3]\nkpt_names:\n  0: [knob, hinge]\n",
        "labels/Tür nº 1.TXT": "0 0.2 0.3 0.2 0.4 0.15 0.25 2 0 0 0\n\n",
    },
    "cvat": {
        "annotations.XML": "<annotations>\n"
        f'<image name="{NAME.lower()}" width="200" height="100">\n'
        f'<box label="{KIND}" xtl="20" ytl="10" xbr="60" ybr="50"/>\n'
        '<points label="knob" points="30,25"/>\n</image></annotations>'
    },
    "labelme": {
        "images/Tür nº 1.json": json.dumps(
            {
                "imagePath": unicodedata.normalize("NFD", NAME),
                "shapes": [
                    {"label": KIND, "points": [[60, 50], [20, 10]], "shape_type": "rectangle"},
                    {"label": "knob", "points": [POINT], "shape_type": "point"},
                ],
            }
        )
    },
    "csv": {
        "a.csv": f"filename,class,xmin,ymin,xmax,ymax,x,y\n"
        f"{NAME},{KIND},20,10,60,50,,\n{NAME},knob,,,,,30,25\n"
    },
    "spreadsheet": {
        "A.CSV": f"My labels;;\n;;\nImage; Label ;X;Y;Width;Height;\n"
        f'"{NAME}";{KIND};20,0;10;40;40;\n;;;\n{NAME};knob;30;25\n'
    },
}


def write(root, files, windows=False):
    (root / "images").mkdir()
    exif = PIL.Image.Exif()
    exif[0x0112] = 6  # stored on its side
    PIL.Image.new("L", (100, 200)).save(root / "images" / NAME, "JPEG", exif=exif)
    for name, text in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(
            text, "utf-8-sig" if windows else "utf-8", newline="\r\n" if windows else "\n"
        )
    return root


@pytest.mark.parametrize("windows", [False, True])
@pytest.mark.parametrize("tool", FILES)
def test_every_tool_gives_the_same_sample(tmp_path, tool, windows):
    [sample] = read_dataset(write(tmp_path, FILES[tool], windows), "train")
    assert sample.image().shape == (100, 200, 3)
    assert (sample.labels.category.tolist(), sample.keypoints.category.tolist()) == (
        [KIND],
        ["knob"],
    )
    assert sample.labels.xyxy[0] == pytest.approx(BOX)
    points = sample.landmarks(["KNOB", KIND], "height")
    assert points.xy == pytest.approx(np.array([POINT, (40, 30)]))
    assert (points.box_index.tolist(), points.unit) == ([0, 0], pytest.approx([40, 40]))


@pytest.mark.parametrize(
    "pixels",
    [
        np.full((4, 6), 128, "u1"),
        np.full((4, 6, 4), 128, "u1"),
        np.full((4, 6, 3), 128 * 257, "u2"),
    ],
)
def test_grey_alpha_and_16_bits_give_the_clean_image(tmp_path, pixels):
    cv2.imwrite(str(tmp_path / "a.png"), pixels)
    (tmp_path / "a.csv").write_text("image,label,x,y\na.png,a,1,1\n")
    assert np.array_equal(read_dataset(tmp_path, "train")[0].image(), np.full((4, 6, 3), 128))


@pytest.mark.parametrize(
    ("files", "causes"),
    [
        (
            {
                "a.csv": f"image,label,x,y\n{NAME},a,1,one\nlost.png,a,1,1\n"
                f"{NAME},a,900,1\n{NAME},a,1,2,3"
            },
            [
                "a.csv:2: y is 'one'",
                "a.csv:3: image 'lost.png'",
                "a.csv:4: a lies outside",
                "a.csv:5: has more",
            ],
        ),
        (
            {
                "classes.txt": "a",
                "labels/Tür nº 1.txt": "3 .1 .1 .1 .1\n0 20 10 40 40\n0 .1",
                "labels/b.txt": "",
            },
            [
                ".txt:1: class 3",
                ".txt:2: YOLO's coordinates",
                ".txt:3: a line is",
                "b.txt: image 'b' is missing",
            ],
        ),
        (
            {
                "a.xml": f'<annotations><image name="{NAME}" width="100" height="200">\n'
                '<box xtl="?"/>\n<blob/></image></annotations>'
            },
            ["a.xml:2: xtl is '?'", "a.xml:3: <blob> is not one", "was labelled as 100×200"],
        ),
        ({"a.xml": '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>'}, ["declares entities"]),
        ({"a.csv": f"image,label,x,y\n{NAME},a,0.5,0.25"}, ["give pixels"]),
        (
            {"a.csv": f'image,label,x,y\n{NAME},a,"1,130",2\n{NAME},\x1b[0m,9,9'},
            ["'1,130'", "control"],
        ),
        ({"a.csv": "image,label,class,x,y"}, ["two columns mean"]),
        ({"a.csv": ""}, ["found no header"]),
        ({}, ["found no labels"]),
    ],
)
def test_all_problems_are_named_at_once(landprior, tmp_path, files, causes):
    message = landprior("check", write(tmp_path, files), fails=True)
    assert [cause for cause in causes if cause not in message] == []


def test_check_counts_views_and_draws_a_sheet(landprior, kitti_object, streets, tmp_path):
    printed = landprior("check", kitti_object, "--sheet", tmp_path / "s.jpg")
    assert f"car: {sum(len(s.labels) for s in streets[:10])} boxes; right " in printed
    assert cv2.imread(str(tmp_path / "s.jpg")).shape == (960, 1920, 3)


@pytest.mark.parametrize("sequences", [["hall"], ["hall", "lab"], ["a", "b", "c", "d", "e"]])
def test_a_made_split_keeps_neighbouring_frames_together(tmp_path, sequences):
    names = [f"{sequence}_{frame}.png" for sequence in sequences for frame in range(60)]
    for name in names:
        cv2.imwrite(str(tmp_path / name), np.zeros((2, 2), np.uint8))
    (tmp_path / "a.csv").write_text("image,label,x,y\n" + "".join(f"{n},a,1,1\n" for n in names))
    kept, aside = set_aside(read_dataset(tmp_path, "train"), ["a"], 0.2)
    assert len(kept) >= len(aside) > 0
    if len(sequences) > 1:
        assert not {s.name.split("_")[0] for s in kept} & {s.name.split("_")[0] for s in aside}
    else:
        frames = {int(s.name.split("_")[1]) for s in aside}
        assert all({f - 1, f + 1} & frames for f in frames)


def test_tracklets_give_the_labels_that_they_were_made_from(tmp_path, street):
    truth = street[0].labels
    drive = write_kitti_drive(tmp_path, street[:1])
    items = ""
    for (length, width, height), (x, y, z), turn in zip(
        truth.size_lwh, truth.centre_xyz, truth.rotation_y, strict=True
    ):
        pose = f"<tx>{z + 0.27}</tx><ty>{0.06 - x}</ty><tz>{-y - 0.08 - height / 2}</tz>"
        pose += f"<rz>{-turn - np.pi / 2}</rz>"
        items += (
            f"<item><objectType>Car</objectType><h>{height}</h><w>{width}</w><l>{length}</l>"
            f"<first_frame>0</first_frame><poses><item>{pose}<occlusion>0</occlusion></item></poses></item>"
        )
    (drive / "tracklet_labels.xml").write_text(
        f"<!DOCTYPE boost_serialization><b><tracklets>{items}</tracklets></b>"
    )
    [sample] = read_dataset(tmp_path, "train")
    assert sample.labels.centre_xyz == pytest.approx(truth.centre_xyz)
    assert sample.labels.alpha == pytest.approx(truth.alpha)
    assert boxes.iou(sample.labels.xyxy, truth.xyxy).diagonal().min() > 0.7


def test_lsp_is_measured_by_the_torso(tmp_path):
    (tmp_path / "images").mkdir()
    for name in ("im0001.jpg", "im0002.jpg"):
        cv2.imwrite(str(tmp_path / "images" / name), np.zeros((90, 60), np.uint8))
    joints = np.ones((3, 14, 2))
    joints[:2, 9, 1] = (31, 41)
    joints[:2, 11, 1] = (10, 20)
    savemat(tmp_path / "joints.mat", {"joints": joints})
    wrist = read_dataset(tmp_path, "val")[0].landmarks(["left wrist"], "height")
    assert (wrist.xy.tolist(), wrist.unit.tolist()) == ([[9.5, 19.5]], [50])


def test_cub_carries_the_annotators_deviation_where_their_clicks_are(tmp_path):
    files = {
        "images.txt": "1 a/b c.jpg",
        "train_test_split.txt": "1 0",
        "bounding_boxes.txt": "1 0 0 100 50",
        "parts/parts.txt": "1 left eye\n2 beak",
        "parts/part_locs.txt": "1 1 0 0 0\n1 2 30 20 1",
    }
    [sample] = read_dataset(write(tmp_path, files), "test")
    assert (sample.keypoints.category.tolist(), np.isnan(sample.keypoints.deviation[0])) == (
        ["beak"],
        True,
    )
    (tmp_path / "parts/part_click_locs.txt").write_text(
        "1 2 27 20 1 3\n1 2 30 20 1 3\n1 2 33 20 1 3\n1 2 0 0 0 3"
    )
    assert read_dataset(tmp_path, "test")[0].keypoints.deviation == pytest.approx([3])
