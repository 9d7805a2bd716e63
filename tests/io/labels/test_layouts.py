"""Folders as users have them: each label is read onto its own image, or is named."""

import json
import logging

import cv2
import numpy as np
import pytest

from landprior_ros import InputError
from landprior_ros.io.labels import image_index
from landprior_ros.io.labels.formats import read_dataset
from landprior_ros.io.labels.overview import write_sheet

BOX = [10, 10, 40, 30]
YOLO = "0 0.390625 0.416667 0.46875 0.416667\n"
HEADER = "image,label,xmin,ymin,xmax,ymax"
NAMES = "names: [switch]\n"
KITTI = "switch 0 0 -10 10 10 40 30 -1 -1 -1 -1000 -1000 -1000 -10"


def table(*images):
    return "\n".join([HEADER, *(f"{image},switch,10,10,40,30" for image in images)])


def labelme(image):
    shape = {"label": "switch", "points": [[10, 10], [40, 30]], "shape_type": "rectangle"}
    return json.dumps({"shapes": [shape], "imagePath": image})


def voc(image, more=""):
    box = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>40</xmax><ymax>30</ymax></bndbox>"
    thing = f"<object><name>switch</name>{box}{more}</object>"
    return f"<annotation><filename>{image}</filename>{thing}</annotation>"


def coco(*images, **annotation):
    own = {"category_id": 1, "bbox": [10, 10, 30, 20]} | annotation
    return json.dumps(
        {
            "images": [{"id": i, "file_name": name} for i, name in enumerate(images)],
            "annotations": [{"image_id": i} | own for i in range(len(images))],
            "categories": [{"id": 1, "name": "switch"}],
        }
    )


def cvat(shapes):
    return f'<annotations><image name="a.png">\n{shapes}</image></annotations>'


@pytest.fixture
def lay_out(tmp_path):
    """Writes black 64×48 images, whose names are apart by `|`, and text files."""

    def write(images, files):
        for name in [*images.split("|"), *files]:
            path = tmp_path / "set" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if name in files:
                path.write_text(files[name], "utf-8")
            else:
                cv2.imwrite(str(path), np.zeros((48, 64, 3), np.uint8))
        return tmp_path / "set"

    return write


def read(root, split="train", given=""):
    """Each image's number of boxes, all of which must be the right one."""
    samples = read_dataset(root / given, split)
    for sample in samples:
        assert np.allclose(sample.labels.xyxy, BOX, atol=1e-3)
        assert set(sample.labels.category) <= {"switch"}
        assert not len(sample.keypoints)
    return {s.source.resolve().relative_to(root).as_posix(): len(s.labels) for s in samples}


# The first image is the labelled one. The others must stay out.
ONE_IMAGE = {
    "LabelMe beside names": ("p/a.png", {"labels.txt": "switch", "p/a.json": labelme("a.png")}),
    "LabelMe moved": ("a.png", {"a.json": labelme("..\\raw\\a.png")}),
    "LabelMe apart": ("images/a.png", {"labels/a.json": labelme("a.png")}),
    "COCO beside YOLO's": (
        "a.png",
        {"data.yaml": NAMES, "obj.names": "x", "l.json": coco("a.png")},
    ),
    "COCO beside notes": ("a.png", {"notes.json": "{}", "r.csv": "a,b", "l.json": coco("a.png")}),
    "COCO beside poses": ("a.png", {"poses.txt": "0 1 2 3 4", "l.json": coco("a.png")}),
    "VOC": ("JPEGImages/a.jpg|SegmentationClass/a.png", {"Annotations/a.xml": voc("a.jpg")}),
    "VOC renamed": ("a.png|old.png", {"a.xml": voc("old.png"), "classes.txt": "x"}),
    "VOC converted": ("a.png", {"a.xml": voc("a.jpg")}),
    "YOLO apart": ("Images/a.png", {"Annotations/a.txt": YOLO, "obj.names": "switch"}),
    "YOLO deep": ("a/b/c/d/e/a.png|runs/a.png", {"a/b/c/d/e/a.txt": YOLO, "data.yaml": NAMES}),
    "YOLO's nearest names": (
        "h/a.png",
        {"h/a.txt": YOLO, "h/classes.txt": "switch", "o.names": "x"},
    ),
    "an older label sheet": ("a.png|model.labels.jpg", {"a.txt": YOLO, "data.yaml": NAMES}),
    "images beside": ("images/a.png", {"tables/train.csv": table("a.png")}),
    "images elsewhere": ("shots/a.png", {"meta/l.csv": table("a.png")}),
    "a folder column": (
        "k/a.png|h/a.png",
        {"l.csv": f"{HEADER},folder\na.png,switch,10,10,40,30,k"},
    ),
    "exported images": ("images/0a1b2c3d-a.png", {"r.json": coco("a.png")}),
    "an older export": ("a.png", {"r.json": coco("images\\1/0a1b2c3d-a.png")}),
    "another computer": ("hall/a.png|lab/a.png", {"l.csv": table("D:\\set\\hall\\a.png")}),
    "its own folder's name": ("a.png", {"l.csv": table("set/a.png")}),
    "the split's folder": (
        "train2017/a.png|val2017/a.png",
        {"annotations/train.json": coco("a.png")},
    ),
    "a hash in its name": ("#1.png", {"l.csv": table("#1.png") + "\n# checked, twice"}),
    "uploaded": ("doors/a (1).png", {"r.json": coco("/data/upload/3/0a1b2c3d-a_1.png")}),
    "uploaded YOLO": ("images/a.png", {"labels/0a1b2c3d-a.txt": YOLO, "classes.txt": "switch"}),
    "downloaded": ("images/a b.png", {"labels/0a1b2c3d__a%20b.txt": YOLO, "classes.txt": "switch"}),
    "local files": ("hall/a.png|lab/a.png", {"r.json": coco("/data/local-files/?d=x/hall/a.png")}),
}


@pytest.mark.parametrize("layout", ONE_IMAGE)
def test_a_label_is_read_onto_its_image(lay_out, layout):
    images, files = ONE_IMAGE[layout]
    assert read(lay_out(images, files)) == {images.split("|")[0]: 1}


@pytest.mark.parametrize(
    ("images", "files", "cause"),
    [
        ("lab/1.png", {"l.csv": table("hall/1.png", "lab/1.png")}, "'hall/1.png' is missing"),
        ("lab/1.png", {"l.json": coco("/home/me/hall/1.png")}, "hall/1.png' is missing"),
        ("lab/c/1.png", {"l.json": coco("/home/me/hall/c/1.png")}, "c/1.png' is missing"),
        ("1.png", {"l.csv": table("hall/1.png")}, "'hall/1.png' is missing"),
        ("1.png", {"l.csv": table("/hall/1.png", "/lab/1.png")}, "labelled twice"),
        ("1.png|hall/2.png", {"l.json": coco("/me/hall/1.png")}, "1.png' is missing"),
        ("images/1.png|photos/2.png", {"l.json": coco("photos/1.png")}, "1.png' is missing"),
        ("lab/1.png", {"hall/l.csv": table("1.png")}, "'1.png' is missing"),
        ("lab/1.png", {"hall/1.json": labelme("1.png")}, "'1.png' is missing"),
        ("lab/1.png", {"hall/1.xml": voc("1.png")}, "is missing"),
        ("val/1.png|train/2.png", {"train.json": coco("1.png")}, "'1.png' is missing"),
        ("lab/1.png|hall/1.png", {"l.csv": table("1.png")}, "could be any of"),
        ("20240102-a.png", {"l.csv": table("20240101-a.png")}, "is missing"),
        ("images/lab/1.png", {"labels/hall/1.txt": YOLO, "data.yaml": NAMES}, "1.txt: image"),
        ("a.png|a.jpg", {"a.txt": YOLO, "data.yaml": NAMES}, "could be any of"),
        ("a.png", {"a.txt": YOLO}, "need the names"),
        ("a.png", {"a.txt": YOLO, "obj.names": "switch", "a.xml": voc("a.png")}, "labelled twice"),
        ("a.png|b.png", {"a.json": labelme("a.png"), "b.json": ""}, r"b\.json: Invalid JSON"),
        ("a.png", {"a.txt": YOLO, "data.yaml": NAMES + "train: lost"}, "train names 'lost'"),
        ("a.png", {"data.yaml": "names: " + "[" * 5000}, "nested too deeply"),
        ("a.png", {"data.yaml": NAMES}, "found no labels"),
        ("a.png", {"a.txt": "", "classes.txt": "switch"}, "found no labels"),
        ("a.png", {"l.csv": f"{HEADER}\na.png"}, "found no labels"),
        ("a.png", {"l.json": '[{"annotations": []}]'}, "neither COCO's JSON nor LabelMe's"),
        ("a.png|b.png", {"l.json": coco("a.png", "b.png").replace('"id": 1', '"id": 0')}, "id 0"),
    ],
)
def test_what_cannot_be_placed_is_refused(lay_out, images, files, cause):
    with pytest.raises(InputError, match=cause):
        read(lay_out(images, files))


def test_formats_may_be_mixed(lay_out):
    files = {
        "a.xml": voc("a.png"),
        "b.txt": YOLO,
        "classes.txt": "switch",
        "c.json": labelme("c.png"),
    }
    root = lay_out("a.png|b.png|c.png|d.png", files)
    assert read(root) == {"a.png": 1, "b.png": 1, "c.png": 1, "d.png": 0}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"train.json": coco("a.png"), "extra.json": coco("b.png")}, "extra.json"),
        ({"l.json": coco("a.png"), "b.txt": "switch 1 2"}, "b.txt"),
        ({"l.csv": f"{HEADER},split\na.png,switch,10,10,40,30,train\nb.png,x,1,1,2,2"}, "l.csv:3"),
        ({"l.csv": f"{HEADER},rotation\na.png,switch,10,10,40,30,0"}, "'rotation'"),
        (
            {"data.yaml": NAMES + "train: t.txt", "t.txt": "a.png", "a.txt": YOLO, "b.txt": YOLO},
            "b.txt",
        ),
        (
            {"l.xml": cvat('<tag/><box label="switch" xtl="10" ytl="10" xbr="40" ybr="30"/>')},
            "l.xml:2",
        ),
    ],
)
def test_what_is_left_out_is_named(lay_out, caplog, files, named):
    assert read(lay_out("a.png|b.png", files)) == {"a.png": 1}
    assert named in "".join(r.message for r in caplog.records if r.levelno == logging.WARNING)


@pytest.mark.parametrize("given", ["", "data.yaml"])
@pytest.mark.parametrize(
    "paths",
    [
        "path: own\ntrain: one/images\nval: two/images\ntest:",
        "path: /content/drive/own\ntrain: [one/images]\nval:\n- two",
        "path: ../datasets/lost\ntrain: own\\one\\images\nval: C:\\me\\own\\two\\images",
        "train: own/1.txt\nval: [own/2.txt]",
    ],
)
def test_a_yolo_yaml_says_which_images_count(lay_out, paths, given):
    files = {
        "data.yaml": NAMES + paths,
        "own/one/labels/a.txt": YOLO,
        "own/two/labels/b.txt": YOLO,
        "own/1.txt": "./one/images/a.png\ndata/one/images/empty.png",
        "own/2.txt": "/me/own/two/images/b.png",
    }
    images = "own/one/images/a.png|own/one/images/empty.png|own/two/images/b.png"
    root = lay_out(images + "|own/originals/a.png|runs/train3/curve.png", files)
    assert read(root, "train", given) == {"own/one/images/a.png": 1, "own/one/images/empty.png": 0}
    assert read(root, "val", given) == {"own/two/images/b.png": 1}


def test_train_does_not_stand_in_for_a_misspelt_val(lay_out):
    files = {"train/a.txt": YOLO, "val/b.txt": YOLO, "d.yaml": NAMES + "train: train\nval: vall"}
    with pytest.raises(InputError, match="val does not name these images"):
        read(lay_out("train/a.png|val/b.png", files), "val")


def test_a_yolo_yaml_may_lie_apart_from_its_data(lay_out):
    files = {"c/d.yaml": NAMES + "path: ../d\ntrain: images", "d/labels/a.txt": YOLO}
    assert read(lay_out("d/images/a.png", files), given="c/d.yaml") == {"d/images/a.png": 1}


def test_class_names_stay_text(lay_out):
    lines = "".join(f"{index}{YOLO[1:]}" for index in range(4))
    root = lay_out("a.png", {"a.txt": lines, "data.yaml": "names: [on, 010, 1.10, null]"})
    assert read_dataset(root, "train")[0].labels.category.tolist() == ["on", "010", "1.10", "null"]


def test_a_label_sheet_is_no_training_image(lay_out, monkeypatch):
    monkeypatch.chdir(root := lay_out("a.png", {"a.txt": YOLO, "classes.txt": "switch"}))
    write_sheet(read_dataset(root, "train"), root / "look.jpg")
    assert [sample.name for sample in read_dataset(type(root)("."), "train")] == ["a"]


ROBOFLOW = NAMES + "train: ../train/images\nval: ../valid/images"
KITTI_FRAMES = {"training/label_2/a.txt": KITTI, "training/label_2/b.txt": KITTI}
VOC_FILES = {"Annotations/a.xml": voc("a.png"), "Annotations/b.xml": voc("b.png")}


@pytest.mark.parametrize(
    ("images", "files"),
    [
        ("a.png", {"train.json": coco("a.png")}),
        ("train/images/a.png", {"data.yaml": ROBOFLOW, "train/labels/a.txt": YOLO}),
        ("images/a.png", {"d.yaml": NAMES + "train: images\nval: images", "labels/a.txt": YOLO}),
        ("training/image_2/a.png", KITTI_FRAMES | {"ImageSets/train.txt": "a"}),
        ("test_room/a.png", {"test_room/a.json": labelme("a.png")}),
    ],
)
def test_a_set_with_only_train_counts_as_unsplit(lay_out, images, files):
    root = lay_out(images, files)
    assert read(root, "val") == read(root, "train") == {images: 1}
    assert read_dataset(root, "train")[0].split == ""  # so a model's card keeps its holdout


@pytest.mark.parametrize(
    ("images", "files"),
    [
        (
            "a.png|b.png",
            VOC_FILES | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b"},
        ),
        ("p/a.png|val/b.png", {"p/a.xml": voc("a.png"), "val/b.xml": voc("b.png")}),
        (
            "a.png|b.png",
            {
                "a.txt": YOLO,
                "b.txt": YOLO,
                "o.names": "switch",
                "train.txt": "a.png",
                "valid.txt": "b.png",
            },
        ),
        (
            "Train/image_2/a.png|Validation/image_2/a.png",
            {"Train/label_2/a.txt": KITTI, "Validation/label_2/a.txt": KITTI},
        ),
        (
            "train/a.png|val/a.png",
            {
                "l.csv": f"{HEADER},split\na.png,switch,10,10,40,30,Train\n"
                "a.png,switch,10,10,40,30,valid"
            },
        ),
    ],
)
def test_train_and_val_share_no_image(lay_out, images, files):
    root = lay_out(images, files)
    assert [read(root, split) for split in ("train", "val")] == [{i: 1} for i in images.split("|")]


@pytest.mark.parametrize(
    "text",
    [
        "image,label,left,top,width,height\na.png,switch,10,10,30,20",
        "image,label,x [px],y_px,width (px),Box Height (Pixels)\na.png,switch,10,10,30,20",
        "file,class,width,height,xmin,ymin,xmax,ymax\na.png,switch,64,48,10,10,40,30",
        "file,class,width,height,xmin,ymin,xmax,ymax\na.png,switch,30,20,10,10,40,30",
        "label,cx,cy,w,h,image_name,image_width,image_height\nswitch,25,20,30,20,a.png,64,48",
        f'{HEADER},note\na.png,switch,10,10,40,30,"two\nlines, here"\n{HEADER},note',
    ],
)
def test_columns_as_people_title_them(lay_out, text):
    assert read(lay_out("a.png", {"l.csv": text})) == {"a.png": 1}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f'{HEADER},n\na.png,s,1,1,4,3,"big\nb.png,s,1,1,4,3,ok', "l.csv:2: a quote is left open"),
        (f'{HEADER},n\na.png,s,1,1,4,3,"big\nb.png,s,1,1,4,3,5"', "l.csv:2: a quote is left open"),
        (f"{HEADER},width,height\na.png,s,5,5,20,15,32,24", "labelled as 32×24"),
        ("image,label,x,y,w,h\na.png,s,5,5,64,48\nb.png,s,5,5,32,24", "labelled as 32×24"),
        (f"{HEADER},split\na.png,s,1,1,4,3,train\nb.png,s,1,1,4,3,trian", ":3: .* 'trian'"),
        (f"{HEADER},split\na.png,s,1,1,4,3,train\na.png,s,1,1,4,3,val", "in train and val"),
        ("image,label,x (%),y (%)\na.png,s,1,1", "must be in pixels"),
        ("image,label,x,y,obj width,obj height\na.png,s,1,1,4,3", "'obj width'"),
        ("image,label,x1,y1,x2,y2,x3,y3\na.png,s,1,1,4,3,9,9", "'x3'"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(lay_out, text, cause):
    with pytest.raises(InputError, match=cause):
        read(lay_out("a.png|b.png", {"l.csv": text}))


MASK = {"iscrowd": 1, "segmentation": {"counts": [0, 9], "size": [48, 64]}}
TURN = "<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"


@pytest.mark.parametrize(
    ("suffix", "text", "box"),
    [
        (
            "xml",
            cvat('<mask label="s" rle="0, 100" left="5" top="35" width="10" height="10"/>'),
            [5, 35, 15, 45],
        ),
        (
            "xml",
            cvat('<box label="s" xtl="10" ytl="10" xbr="40" ybr="30" rotation="30"/>'),
            [7.01, 3.84, 42.99, 36.16],
        ),
        ("xml", cvat('<ellipse label="s" cx="25" cy="20" rx="10" ry="15" rotation="90"/>'), BOX),
        (
            "xml",
            cvat('<mask label="s" rle="12, 2, 9, 4, 9" left="5" top="35" width="10" height="9"/>'),
            [7, 36, 12, 38],
        ),
        ("xml", voc("a.png", TURN), [15, 5, 35, 35]),
        ("json", coco("a.png", attributes={"rotation": 270.0}), [15, 5, 35, 35]),
        ("json", coco("a.png", attributes={"occluded": False}, **MASK), BOX),
        ("json", coco("a.png", bbox=[], segmentation=[[10, 10, 40, 12, 20, 30]]), BOX),
        ("csv", "image,label,x,y,w,h\na.png,s,0,0,64,48", [0, 0, 64, 48]),
    ],
)
def test_every_shape_gives_its_bounding_box(lay_out, suffix, text, box):
    [sample] = read_dataset(lay_out("a.png", {f"a.{suffix}": text}), "train")
    assert sample.labels.xyxy.tolist() == [pytest.approx(box, abs=0.01)]
    assert sample.labels.category[0] in ("s", "switch")


def test_poses_give_alpha_and_crowds_and_difficult_objects_count_for_nothing(lay_out):
    files = {
        "a.xml": voc("a.png", "<pose>Frontal</pose>"),
        "b.xml": voc("b.png", "<difficult>1</difficult>"),
        "c1.json": coco("c.png", attributes={"pose": "Rear"}, **MASK),
        "d1.json": coco().replace(
            '"images": []', '"images": [{"id": 1, "file_name": "d.png", "alpha": 2}]'
        ),
    }
    a, b, c, d = (
        s.labels for s in read_dataset(lay_out("a.png|b.png|c.png|d.png", files), "train")
    )
    assert [t.category[0] for t in (a, b, c, d)] == ["switch", "DontCare", "DontCare", "object"]
    assert np.r_[a.alpha, c.alpha, d.alpha] == pytest.approx([np.pi / 2, -np.pi / 2, 2])
    assert d.xyxy.tolist() == [[0, 0, 64, 48]]


def test_a_look_up_does_not_visit_the_namesakes(tmp_path, monkeypatch):
    images = [tmp_path / f"drive{number}/1.png" for number in range(500)]
    index = image_index.ImageIndex(tmp_path, images)
    visited = []
    lookup = image_index._lookup
    monkeypatch.setattr(image_index, "_lookup", lambda *a: visited.extend(lookup(*a)) or lookup(*a))
    assert [index.named("", f"/me/drive{n}/1.png", tmp_path) for n in range(500)] == images
    assert len(visited) == 500
