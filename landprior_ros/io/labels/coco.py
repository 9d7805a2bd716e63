"""COCO boxes and keypoints: a `.json` file beside or above its images."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, FiniteFloat, NonNegativeFloat

from landprior_ros.errors import InputError, Problems
from landprior_ros.files import read_text
from landprior_ros.io.labels.image_index import ImageIndex, ImageIndexes
from landprior_ros.io.labels.parsing import parse_numbers
from landprior_ros.io.labels.shapes import Shape, alpha_of_pose, rotated, sample_of, size_of
from landprior_ros.samples import DONT_CARE, Sample
from landprior_ros.schema import parse_json

WHOLE_IMAGE = "object"  # the name of what an image with an `alpha` and no annotation shows
CVAT_LICENCES = [{"name": "", "id": 0, "url": ""}]

Box = tuple[FiniteFloat, FiniteFloat, NonNegativeFloat, NonNegativeFloat]
EmptyIsNone = BeforeValidator(lambda value: value or None)


class _CocoImage(BaseModel):
    id: int | str
    file_name: str
    width: float | None = None
    height: float | None = None
    scene: int | str | None = None
    alpha: FiniteFloat | None = None


class _CocoAnnotation(BaseModel):
    image_id: int | str
    category_id: int
    bbox: Annotated[Box | None, EmptyIsNone] = None
    segmentation: Any = None  # polygons, or a mask
    keypoints: Annotated[list[FiniteFloat] | None, EmptyIsNone] = None
    iscrowd: bool | None = False
    attributes: Annotated[
        dict[str, Any], BeforeValidator(lambda value: value if isinstance(value, dict) else {})
    ] = {}


class _CocoCategory(BaseModel):
    id: int
    name: str
    keypoints: list[str] = []


class _CocoFile(BaseModel):
    images: list[_CocoImage]
    annotations: list[_CocoAnnotation]
    categories: list[_CocoCategory]
    licenses: Any = None


def read_coco(
    path: Path, split: str = "", attribute: str | None = None, index: ImageIndex | None = None
) -> list[Sample]:
    """With `attribute`, objects are named by that entry of their `attributes`."""
    text = read_text(path)
    if '"images"' not in text:
        raise InputError(f"{path}: neither COCO's JSON nor LabelMe's; export the labels as one")
    file = parse_json(_CocoFile, text, str(path))
    index = index or ImageIndexes().around(path.parent)
    samples = []
    with Problems() as problems:
        shapes = _shapes_by_image(path, file, attribute, problems)
        for number, image in enumerate(file.images):
            place = f"{path}: images.{number}"
            with problems.noted():
                source = index.named(place, image.file_name, path.parent, split)
                own = shapes[str(image.id)]
                if image.alpha is not None and not own:
                    own = [Shape(place, WHOLE_IMAGE, (0, 0, *size_of(source)), alpha=image.alpha)]
                size = (image.width, image.height)
                samples.append(sample_of(source, own, size, str(image.scene or "")))
    return samples


def _shapes_by_image(
    path: Path, file: _CocoFile, attribute: str | None, problems: Problems
) -> dict[str, list[Shape]]:
    categories = {category.id: category for category in file.categories}
    image_ids = Counter(str(image.id) for image in file.images)
    if shared := [image_id for image_id, count in image_ids.items() if count > 1]:
        raise InputError(f"{path}: several images have the id {shared[0]}")
    if hidden := [c for c in file.categories if c.name != categories[c.id].name]:
        raise InputError(f"{path}: several categories have the id {hidden[0].id}")
    by_cvat = file.licenses == CVAT_LICENCES or any(
        "occluded" in entry.attributes for entry in file.annotations
    )
    shapes: dict[str, list[Shape]] = defaultdict(list)
    box_counts: Counter[str] = Counter()
    for number, entry in enumerate(file.annotations):
        place = f"{path}: annotations.{number}"
        image_id = str(entry.image_id)
        with problems.noted():
            if entry.category_id not in categories or image_id not in image_ids:
                raise InputError(f"{place} names an unlisted image or category")
            category = categories[entry.category_id]
            # CVAT marks every mask as a crowd, since COCO stores only crowds as masks.
            crowd = entry.iscrowd and not (by_cvat and isinstance(entry.segmentation, dict))
            owner = None
            if outline := _outline(place, entry):
                name = entry.attributes[attribute] if attribute else category.name
                alpha = alpha_of_pose(entry.attributes.get("pose"))
                shapes[image_id].append(
                    Shape(place, DONT_CARE if crowd else name, outline, alpha=alpha)
                )
                owner = box_counts[image_id]
                box_counts[image_id] += 1
            elif not entry.keypoints:
                raise InputError(f"{place} has no bbox, polygon or keypoints")
            if entry.keypoints and not crowd:
                shapes[image_id] += _points(place, entry.keypoints, category.keypoints, owner)
    return shapes


def _outline(place: str, entry: _CocoAnnotation) -> list[float]:
    if entry.bbox:
        x, y, width, height = entry.bbox
        # CVAT gives a rotated box as it was before the turn. A polygon's box is final.
        turn = None if entry.segmentation else entry.attributes.get("rotation")
        [degrees] = parse_numbers(place, ["rotation"], [str(turn or 0)])
        return rotated((x, y, x + width, y + height), degrees)
    polygons = entry.segmentation if isinstance(entry.segmentation, list) else []
    if not all(isinstance(p, list) and len(p) >= 4 and len(p) % 2 == 0 for p in polygons):
        raise InputError(f"{place}: a segmentation is a list of polygons, each x, y, x, y, …")
    texts = [str(value) for polygon in polygons for value in polygon]
    return parse_numbers(place, ["a coordinate"] * len(texts), texts)


def _points(place: str, numbers: list[float], names: list[str], owner: int | None) -> list[Shape]:
    if len(numbers) != 3 * len(names):
        raise InputError(
            f"{place} has {len(numbers)} keypoint numbers, but its category names "
            f"{len(names)} keypoints of 3 each"
        )
    points = zip(names, numbers[::3], numbers[1::3], numbers[2::3], strict=True)
    return [Shape(place, name, (x, y), owner) for name, x, y, labelled in points if labelled]
