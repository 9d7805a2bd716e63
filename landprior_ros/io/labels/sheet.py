"""Plain CSV: a row for each box or point, under a header that says which column is which."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text
from landprior_ros.io.labels.kitti_labels import check_alpha, parse_numbers
from landprior_ros.io.labels.shapes import Pictures, Shape, sample_of, size_of
from landprior_ros.io.labels.splits import split_name
from landprior_ros.samples import Sample

TITLES = {
    "image": "image imagename imagepath imagefile file filename filepath path",
    "name": "category class classname label labelname",
    "left": "left xmin x1 xtl",
    "top": "top ymin y1 ytl",
    "right": "right xmax x2 xbr",
    "bottom": "bottom ymax y2 ybr",
    "x": "x bboxx",
    "y": "y bboxy",
    "cx": "cx xcenter xcentre centerx centrex",
    "cy": "cy ycenter ycentre centery centrey",
    "width": "width w bboxwidth",
    "height": "height h bboxheight",
    "alpha": "alpha",
    "scene": "scene sequence",
    "split": "split subset",
}
COLUMN_OF = {title: column for column, titles in TITLES.items() for title in titles.split()}
CORNERS, SIZE = ("left", "top", "right", "bottom"), ("width", "height")
TEXTS = ("image", "name", "scene", "split")
MAX_SHARE = 1.5
NEEDED = "image, label, and either xmin, ymin, xmax, ymax or x, y"

Row = dict[str, str]  # the cells that hold something, by column


def read_sheet(path: Path, split: str = "") -> list[Sample]:
    pictures, samples = Pictures(path.parent), []
    by_image: dict[Path, list[tuple[str, Row]]] = defaultdict(list)
    with Problems() as problems:
        for place, row in _rows(path, problems):
            with problems.noted():
                by_image[pictures.find(place, row.get("image", ""))].append((place, row))
        for image, rows in by_image.items():
            shapes = []
            for place, row in rows:
                with problems.noted():
                    shapes += _shapes(place, row, image)
            with problems.noted():
                first = rows[0][1]
                own = split_name(first.get("split", split))
                samples.append(sample_of(image, shapes, scene=first.get("scene", ""), split=own))
    numbers = np.concatenate(
        [[], *(np.r_[s.labels.xyxy.ravel(), s.keypoints.xy.ravel()] for s in samples)]
    )
    if (numbers % 1).any() and numbers.max() < MAX_SHARE:
        raise InputError(f"{path}: the coordinates look like shares of the image; give pixels")
    return samples


def _rows(path: Path, problems: Problems) -> Iterator[tuple[str, Row]]:
    """The rows under the header, which also tells the separator."""
    text = read_text(path)
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )
        try:
            headers = (
                [COLUMN_OF.get(re.sub(r"[\W_]", "", cell).lower(), "") for cell in cells]
                for cells in reader
            )
            header = next((h for h in headers if {"image", "name"} <= set(h)), None)
            if header is None:
                continue
            if twice := [column for column in TITLES if header.count(column) > 1]:
                raise InputError(f"{path}:{reader.line_num}: two columns mean {twice[0]}")
            for cells in reader:
                place = f"{path}:{reader.line_num}"
                if "".join(cells[len(header) :]).strip():
                    problems.add(f"{place}: has more cells than the header")
                elif "".join(cells).strip() and not cells[0].startswith("#"):
                    # Where commas part the cells, one in a number may as well mark thousands.
                    marks = {",": "."} if separator != "," else {}
                    yield (
                        place,
                        {
                            column: cell
                            if column in TEXTS
                            else cell.translate(str.maketrans(marks))
                            for column, cell in zip(header, map(str.strip, cells), strict=False)
                            if column and cell
                        },
                    )
            return
        except csv.Error as error:
            raise InputError(f"{path}:{reader.line_num}: {error}") from error
    raise InputError(f"{path}: found no header with the columns {NEEDED}")


def _shapes(place: str, row: Row, image: Path) -> list[Shape]:
    def numbers(*columns: str) -> np.ndarray:
        cells = [row.get(column, "") for column in columns]
        return np.array(parse_numbers(place, columns, cells))

    point = ("cx", "cy") if "cx" in row else ("x", "y")
    if row.keys() & set(CORNERS):
        xy = numbers(*CORNERS)
    elif not row.keys() & {*point, "name"}:
        return []  # an image with nothing in it
    elif row.keys() & set(SIZE) and tuple(numbers(*SIZE)) != size_of(image):
        corner = numbers(*point) - ("cx" in row) * numbers(*SIZE) / 2
        xy = np.r_[corner, corner + numbers(*SIZE)]
    else:
        xy = numbers(*point)
    if len(xy) == 4 and (xy[2:] < xy[:2]).any():
        raise InputError(f"{place}: the box ends before it starts")
    alpha = check_alpha(place, numbers("alpha")[0]) if "alpha" in row else np.nan
    return [Shape(place, row.get("name", ""), xy, alpha=alpha)]
