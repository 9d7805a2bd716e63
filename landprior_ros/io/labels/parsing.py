"""Fields, numbers and XML, with errors that name the file and the line."""

import math
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from landprior_ros.errors import InputError
from landprior_ros.files import MAX_TEXT_BYTES, read_bytes

PLACE = "{landprior}place"  # an attribute of every XML element: `file:line`


def split_fields(line: str) -> list[str]:
    """Fields apart by spaces or tabs, or by semicolons or commas as a spreadsheet saves them."""
    separator = next((mark for mark in ";," if mark in line), None)
    return [field.strip().strip('"') for field in line.rstrip(",;").split(separator)]


def parse_numbers(place: str, names: Iterable[str], fields: Iterable[str]) -> list[float]:
    numbers = []
    for name, text in zip(names, fields, strict=False):
        try:
            number = float(text)
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            raise InputError(f"{place}: {name} is {text[:40]!r}, not a number such as 1.5")
        numbers.append(number)
    return numbers


def read_xml(path: Path) -> Element:
    builder = TreeBuilder()
    parser = expat.ParserCreate()

    def start(tag: str, attributes: dict[str, str]) -> None:
        builder.start(tag, attributes | {PLACE: f"{path}:{parser.CurrentLineNumber}"})

    def refuse(*_: object) -> None:
        raise ValueError("it declares entities, which no label file needs")

    parser.StartElementHandler = start
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.data
    parser.EntityDeclHandler = refuse
    data = read_bytes(path, MAX_TEXT_BYTES).lstrip()
    try:
        parser.Parse(data, True)
    except (expat.ExpatError, ValueError, LookupError) as error:  # the last two for encodings
        raise InputError(f"{path}: not valid XML: {error}") from error
    return builder.close()


def attribute_numbers(element: Element, *names: str) -> list[float]:
    return parse_numbers(element.attrib[PLACE], names, [element.get(name, "") for name in names])


def child_numbers(element: Element, *names: str) -> list[float]:
    texts = [element.findtext(name, "") for name in names]
    return parse_numbers(element.attrib[PLACE], names, texts)
