"""Plain CSV: a row for each box or point, under a header that says which column is which."""

import csv
import io
import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import numpy as np

from landprior_ros.arrays import Array
from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text
from landprior_ros.io.labels.folders import first_few, folder_key
from landprior_ros.io.labels.image_index import ImageIndex
from landprior_ros.io.labels.kitti_labels import check_alpha
from landprior_ros.io.labels.parsing import parse_numbers
from landprior_ros.io.labels.shapes import Shape, check_declared, sample_of, size_of
from landprior_ros.io.labels.splits import SPLITS, LabelSource, split_name
from landprior_ros.perception.images import IMAGE_SUFFIXES
from landprior_ros.samples import Sample

log = logging.getLogger(__name__)

# In lower case, without punctuation, a unit, or a word for "box" in front.
TITLES = {
    "image": "image imagename imagepath imagefile imagefilename img file filename filepath path",
    "folder": "folder dir directory",
    "name": "category categoryname class classname label labelname",
    "left": "left xmin minx x1 xtl",
    "top": "top ymin miny y1 ytl",
    "right": "right xmax maxx x2 xbr",
    "bottom": "bottom ymax maxy y2 ybr",
    "x": "x",
    "y": "y",
    "cx": "cx xc xcenter xcentre centerx centrex",
    "cy": "cy yc ycenter ycentre centery centrey",
    "width": "width w",
    "height": "height h",
    "image_width": "imagewidth imgwidth imagew imgw",
    "image_height": "imageheight imgheight imageh imgh",
    "alpha": "alpha",
    "scene": "scene sequence",
    "split": "split subset set",
}
COLUMN_OF = {title: column for column, titles in TITLES.items() for title in titles.split()}
TEXTS = ("image", "folder", "name", "scene", "split")
SIZE = ("width", "height")
IMAGE_SIZE = ("image_width", "image_height")
COORDINATES = {"left", "top", "right", "bottom", "x", "y", "cx", "cy"}
UNIT = re.compile(r"[(\[](.*)[)\]]|[\s_](?:in )?(px|pixels?|rad|radians|deg|degrees)$")
MAX_SHARE = 1.5  # coordinates that are all below this are shares of the image
NEEDED = "image, label, and either xmin, ymin, xmax, ymax or x, y"


class CsvRow(NamedTuple):
    place: str
    cells: dict[str, str]  # those that hold something, by column

    def numbers(self, *columns: str) -> Array:
        texts = [self.cells.get(column, "") for column in columns]
        return np.array(parse_numbers(self.place, columns, texts))

    def has(self, *columns: str) -> bool:
        return any(column in self.cells for column in columns)


def csv_sources(path: Path, split: str, index: ImageIndex, wanted: str) -> list[LabelSource]:
    """One for each image. Its `split` cell comes before `split`, which is the file's."""
    by_image: dict[tuple[Path, tuple[str, ...]], list[CsvRow]] = defaultdict(list)
    sources = []
    with Problems() as problems:
        for row in _rows(path, problems):
            with problems.noted():
                written = row.cells.get("image", "")
                if row.has("folder") and len(PureWindowsPath(written).parts) == 1:
                    written = f"{row.cells['folder']}/{written}"
                own = _split([row], wanted) or split
                image = index.named(row.place, written, path.parent, own)
                # Rows that name two folders are of two images, even if only one can be found.
                by_image[image, folder_key(PureWindowsPath(written).parts[:-1])].append(row)
        with_points = any(_sized_as_image(r, i) for (i, _), rows in by_image.items() for r in rows)
        for (image, _), rows in by_image.items():
            with problems.noted():
                samples = [_sample(image, rows, with_points)]
                own = _split(rows, wanted) or split
                sources.append(LabelSource(rows[0].place, own, partial(list, samples)))
    _check_pixels(path, [sample for source in sources for sample in source.read()])
    return sources


def has_header(text: str) -> bool:
    return _find_header(text) is not None


def _find_header(text: str) -> tuple[str, int, list[str]] | None:
    """The separator, and the number and titles of the first line that names what is needed."""
    lines = io.StringIO(text, newline=None)
    for number, line in zip(range(1, 1000), lines, strict=False):
        for separator in ",;\t|":
            titles = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            if {"image", "name"} <= {_column(title)[0] for title in titles}:
                return separator, number, titles
    return None


def _column(title: str) -> tuple[str, str]:
    """What a title means, or nothing; and the unit that it names."""
    title = title.strip().lower()
    unit = UNIT.search(title)
    bare = re.sub(r"[\W_]", "", UNIT.sub("", title))
    bare = re.sub("^(boundingbox|bbox|box|bb|rect)", "", bare)
    return COLUMN_OF.get(bare, ""), (unit[1] or unit[2] or "").strip() if unit else ""


def _columns(place: str, titles: list[str]) -> list[str]:
    columns = []
    for title in titles:
        column, unit = _column(title)
        known = ("rad", "radians") if column == "alpha" else ("px", "pixel", "pixels")
        if column and column not in TEXTS and unit and unit not in known:
            raise InputError(f"{place}: the column {title!r} must be in {known[-1]}")
        if column and column in columns:
            raise InputError(f"{place}: two columns mean {column}")
        columns.append(column)
    unused = [t.strip() for t, c in zip(titles, columns, strict=True) if t.strip() and not c]
    # Without these, a box would be taken for a point, or a polygon's edge for a box.
    needed = (
        r"^x_?3$" if {"width", "right"} & set(columns) else r"width|height|^x_?(end|right|stop)$"
    )
    if unclear := [title for title in unused if re.search(needed, title.lower())]:
        raise InputError(f"{place}: cannot use the column {unclear[0]!r}; give {NEEDED}")
    if unused:
        log.warning("%s: these columns are not used: %s", place, first_few(map(repr, unused)))
    return columns


def _rows(path: Path, problems: Problems) -> Iterator[CsvRow]:
    text = read_text(path)
    if not (header := _find_header(text)):
        raise InputError(f"{path}: found no header with the columns {NEEDED}")
    separator, header_line, titles = header
    columns = _columns(f"{path}:{header_line}", titles)
    lines = io.StringIO(text, newline=None).readlines()[header_line:]
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    # Where commas part the cells, one in a number may as well mark thousands.
    decimal = "." if separator == "," else ","
    place = f"{path}:{header_line + 1}"
    try:
        for cells in reader:
            if any(_holds_row(cell, separator, columns) for cell in cells if "\n" in cell):
                problems.add(f"{place}: a quote is left open, and takes in the rows below")
            elif cells == titles or not "".join(cells).strip() or _is_comment(cells):
                pass
            elif "".join(cells[len(columns) :]).strip():
                problems.add(f"{place}: has more cells than the header")
            else:
                filled = {
                    column: cell if column in TEXTS else cell.replace(decimal, ".")
                    for column, cell in zip(columns, map(str.strip, cells), strict=False)
                    if column and cell
                }
                yield CsvRow(place, filled)
            place = f"{path}:{header_line + reader.line_num + 1}"
    except csv.Error as error:
        raise InputError(f"{place}: {error}; is a quote left open?") from error


def _holds_row(cell: str, separator: str, columns: list[str]) -> bool:
    used = sum(map(bool, columns))
    later = [line.split(separator) for line in cell.split("\n")[1:]]
    return any(len(cells) >= used or any(map(_is_image_name, cells)) for cells in later)


def _is_comment(cells: list[str]) -> bool:
    """`#1.png` is an image, and `#1` may number a row."""
    return cells[0].startswith("#") and not any(
        _is_image_name(cell) or re.fullmatch(r"\s*[\d.,]+\s*", cell) for cell in cells
    )


def _is_image_name(cell: str) -> bool:
    return cell.strip(' "').lower().endswith(IMAGE_SUFFIXES)


def _split(rows: Sequence[CsvRow], wanted: str) -> str:
    """That of one image's rows. Empty cells follow the others, as merged ones are saved so."""
    splits = {split_name(row.cells["split"]): row for row in rows if row.has("split")}
    for name, row in splits.items():
        if name not in (*SPLITS, wanted):
            raise InputError(f"{row.place}: unknown split {name[:40]!r}; give train, val or test")
    if len(splits) > 1:
        raise InputError(f"{rows[0].place}: the image's rows are in {' and '.join(splits)}")
    return next(iter(splits), "")


def _sized_as_image(row: CsvRow, image: Path) -> bool:
    """Whether width and height are the image's, and so make no box that fits in it."""
    if not row.has("x", "cx") or not row.has(*SIZE) or row.has("right", *IMAGE_SIZE):
        return False
    try:
        return tuple(row.numbers(*SIZE)) == size_of(image) and _corner(row).any()
    except InputError:
        return False  # it is named when the row is read


def _sample(image: Path, rows: Sequence[CsvRow], with_points: bool) -> Sample:
    size = size_of(image)
    shapes = []
    with Problems() as problems:
        for row in rows:
            with problems.noted():
                xy, declared = _geometry(row, with_points)
                check_declared(image, size, declared)
                alpha = row.numbers("alpha")[0] if row.has("alpha") else np.nan
                if len(xy):
                    name = row.cells.get("name", "")
                    shapes.append(Shape(row.place, name, xy, alpha=check_alpha(row.place, alpha)))
        scene = next((row.cells["scene"] for row in rows if row.has("scene")), "")
        return sample_of(image, shapes, scene=scene)


def _geometry(row: CsvRow, with_points: bool) -> tuple[Array, Array]:
    """A box, a point or nothing; and the image's size as the row has it, or zeros."""
    declared = row.numbers(*IMAGE_SIZE) if row.has(*IMAGE_SIZE) else np.zeros(2)
    size = row.numbers(*SIZE) if row.has(*SIZE) else np.zeros(2)
    if not row.has("name", *COORDINATES):  # an image with nothing in it
        return np.zeros(0), declared
    if row.has("right", "bottom"):
        start = ("left", "top") if row.has("left", "top") else ("x", "y")
        xy = row.numbers(*start, "right", "bottom")
        if not declared.any() and np.abs(xy[2:] - xy[:2] - size).max() > 1:
            declared = size  # not the box's, so the image's
    elif row.has("left", "top") or (size.any() and not with_points):
        xy = np.r_[_corner(row), _corner(row) + row.numbers(*SIZE)]
    else:
        point = row.numbers("cx", "cy") if row.has("cx", "cy") else row.numbers("x", "y")
        return point, size if with_points else declared
    if (xy[2:] < xy[:2]).any():
        raise InputError(f"{row.place}: the box ends before it starts")
    return xy, declared


def _corner(row: CsvRow) -> Array:
    """The top left of a box that is given with its width and height."""
    if row.has("left", "top"):
        return row.numbers("left", "top")
    if row.has("cx", "cy"):
        return row.numbers("cx", "cy") - row.numbers(*SIZE) / 2
    return row.numbers("x", "y")


def _check_pixels(path: Path, samples: Sequence[Sample]) -> None:
    own = (np.r_[sample.labels.xyxy.ravel(), sample.keypoints.xy.ravel()] for sample in samples)
    numbers = np.concatenate([[], *own])
    if (numbers % 1).any() and numbers.max() < MAX_SHARE:
        raise InputError(f"{path}: the coordinates look like shares of the image; give pixels")
